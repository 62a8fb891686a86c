/* The calls that start a process. They are counted, so that a report can mention the children. */
#pragma once

/* Arranges for fork to count each child, and to initialize it at once. Call it once. */
void ht_children_register(void);

/* Called by the vfork hook, which is in assembly and jumps to the function that this returns. */
void *ht_before_vfork(void);

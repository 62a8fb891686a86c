#include "common/symbols/frames.h"

#include <stdlib.h>
#include <string.h>

#include "common/symbols/elf/symtab.h"

bool ht_named_frames_push(struct ht_named_frames *frames, struct ht_named_frame frame)
{
	if (ht_array_push(&frames->list, frame))
		return true;
	free(frame.built_name);
	return false;
}

void ht_named_frames_add_alias(struct ht_named_frames *frames, const char *name)
{
	if (!name)
		return;
	for (size_t i = 0; i < frames->list.count; i++)
		if (frames->list.items[i].function && !strcmp(frames->list.items[i].function, name))
			return;
	for (size_t i = 0; i < frames->aliases.count; i++)
		if (!strcmp(frames->aliases.items[i], name))
			return;
	(void)ht_array_push(&frames->aliases, name);
}

void ht_named_frames_clear(struct ht_named_frames *frames)
{
	for (size_t i = 0; i < frames->list.count; i++)
		free(frames->list.items[i].built_name);
	frames->list.count = frames->aliases.count = 0;
	frames->detail = HT_DETAIL_NONE;
	frames->extent = 0;
	frames->is_demangled = frames->lacks_file = false;
}

void ht_named_frames_deinit(struct ht_named_frames *frames)
{
	ht_named_frames_clear(frames);
	free(frames->list.items);
	free(frames->aliases.items);
	*frames = (struct ht_named_frames){ 0 };
}

void ht_named_frame_set_symbol(struct ht_named_frame *frame, const struct ht_symbol *symbol)
{
	size_t length = ht_symbol_stem_length(symbol->name);
	frame->built_name = symbol->name[length] ? strndup(symbol->name, length) : NULL;
	frame->function = frame->built_name ? frame->built_name : symbol->name;
}

/* The live view in a terminal: its layout and its keys. Only screen.c uses ncurses. */
#pragma once

#include "analyzer/live/board.h"

struct ht_screen {
	enum ht_live_order order;
	bool is_paused;
	bool has_quit;
	/* The rest is the screen's own. */
	struct screen *terminal;
	size_t cursor;	   /* Among the sites. */
	uint32_t selected; /* The site at the cursor, when it was last drawn. */
	size_t first_site; /* This and the next are the first rows that are shown. */
	size_t first_caller;
};

/* Returns false, having done nothing, unless standard output is a terminal that can show it. */
bool ht_screen_open(struct ht_screen *screen);
void ht_screen_close(struct ht_screen *screen);

void ht_screen_draw(struct ht_screen *screen, const struct ht_board *board, const char *state);
/* Waits for keys for up to timeout_ms. Returns whether any came, or the size has changed. */
bool ht_screen_take_keys(struct ht_screen *screen, struct ht_board *board, int timeout_ms);

#include "analyzer/live/screen.h"

#include <curses.h>
#include <langinfo.h>
#include <locale.h>
#include <poll.h>
#include <sys/param.h>

#include "analyzer/live/lines.h"
#include "analyzer/report/chart.h"
#include "analyzer/report/terminal.h"

enum {
	ESCAPE = 27,
	ESCAPE_DELAY_MS = 50,
	LEAST_ROWS_FOR_CHART = 18,
	LEAST_ROWS_FOR_GROWTH = 24,
	GROWING_SITES = 3,
	PAGE_ROWS = 10
};

bool ht_screen_open(struct ht_screen *screen)
{
	/* A background job would be stopped for taking the terminal. */
	pid_t foreground = tcgetpgrp(STDOUT_FILENO);
	if (!isatty(STDOUT_FILENO) || (foreground > 0 && foreground != getpgrp()))
		return false;
	setlocale(LC_CTYPE, "");
	if (!(screen->terminal = newterm(NULL, stdout, stdin)))
		return false;
	if (!tigetstr("cup")) { /* It cannot move the cursor. */
		ht_screen_close(screen);
		return false;
	}
	cbreak();
	noecho();
	curs_set(0);
	keypad(stdscr, true);
	nodelay(stdscr, true);
	set_escdelay(ESCAPE_DELAY_MS);
	return true;
}

void ht_screen_close(struct ht_screen *screen)
{
	if (!screen->terminal)
		return;
	endwin();
	delscreen(screen->terminal);
	screen->terminal = NULL;
}

/* Lines are printed to memory, and then put on the screen one below another. */
struct canvas {
	struct ht_report report;
	char *text;
	size_t size;
	size_t drawn; /* Of the text. */
	int row;
};

static void draw_lines(struct canvas *canvas, attr_t attributes)
{
	ht_must(fflush(canvas->report.out) == 0);
	for (; canvas->drawn < canvas->size; canvas->row++) {
		const char *line = canvas->text + canvas->drawn;
		int length = (int)strcspn(line, "\n");
		canvas->drawn += (size_t)length + 1;
		if (move(canvas->row, 0) == ERR)
			continue;
		clrtobot();
		addnstr(line, length);
		mvchgat(canvas->row, 0, -1, attributes, 0, NULL);
	}
}

/* How many rows are left above the line of keys. */
static size_t rows_left(const struct canvas *canvas)
{
	return (size_t)MAX(LINES - 1 - canvas->row, 1);
}

static void draw_sites(struct ht_screen *screen, const struct ht_board *board,
		       struct canvas *canvas)
{
	if (LINES >= LEAST_ROWS_FOR_GROWTH && screen->order != HT_LIVE_BY_GROWTH) {
		int end =
			canvas->row + GROWING_SITES + 2; /* So that the table below stays still. */
		ht_print_growing_sites(&canvas->report, board, GROWING_SITES);
		draw_lines(canvas, A_NORMAL);
		if (end == canvas->row + GROWING_SITES + 2)
			mvaddstr(canvas->row, 0, "No site is growing.");
		canvas->row = end;
	}
	ht_print_live_headings(&canvas->report, screen->order, ht_live_order_title(screen->order));
	draw_lines(canvas, A_BOLD);

	size_t count, rows = rows_left(canvas);
	HT_AUTO_FREE uint32_t *ranked = ht_board_rank(board, screen->order, &count);
	screen->cursor = count ? MIN(screen->cursor, count - 1) : 0;
	screen->selected = count ? ranked[screen->cursor] : 0;
	screen->first_site = MIN(screen->first_site, screen->cursor);
	if (screen->cursor >= screen->first_site + rows)
		screen->first_site = screen->cursor - rows + 1;
	for (size_t i = screen->first_site; i < MIN(count, screen->first_site + rows); i++) {
		ht_print_live_site(&canvas->report, board, screen->order, ranked[i]);
		draw_lines(canvas, i == screen->cursor ? A_REVERSE : A_NORMAL);
	}
}

static void draw_callers(struct ht_screen *screen, const struct ht_board *board,
			 struct canvas *canvas)
{
	ht_print_caller_headings(&canvas->report, board);
	draw_lines(canvas, A_BOLD);
	size_t count = board->callers.count, rows = rows_left(canvas);
	screen->first_caller = MIN(screen->first_caller, count > rows ? count - rows : 0);
	for (size_t i = screen->first_caller; i < MIN(count, screen->first_caller + rows); i++)
		ht_print_live_caller(&canvas->report, board, i);
	draw_lines(canvas, A_NORMAL);
}

static void draw_figures(struct ht_screen *screen, const struct ht_board *board,
			 struct canvas *canvas, const char *state)
{
	ht_print_live_totals(&canvas->report, board, state);
	draw_lines(canvas, A_BOLD);
	if (LINES >= LEAST_ROWS_FOR_CHART)
		ht_print_chart(&canvas->report, &board->timeline, "heap");
	draw_lines(canvas, A_NORMAL);
	canvas->row++;
	if (board->opened)
		draw_callers(screen, board, canvas);
	else
		draw_sites(screen, board, canvas);
}

void ht_screen_draw(struct ht_screen *screen, const struct ht_board *board, const char *state)
{
	struct canvas canvas = { .report.style = {
					 .width = (unsigned)MAX(COLS, 1),
					 .unicode = !strcmp(nl_langinfo(CODESET), "UTF-8") } };
	ht_must((canvas.report.out = open_memstream(&canvas.text, &canvas.size)));
	erase();
	if (board->has_figures)
		draw_figures(screen, board, &canvas, state);
	else
		addstr("Nothing has been recorded yet.");
	fclose(canvas.report.out);
	free(canvas.text);

	move(LINES - 1, 0);
	clrtoeol();
	addnstr(board->opened ? "q quit  p pause  Esc back  arrows scroll"
			      : "q quit  p pause  Enter callers  sort: l live, g growth, c calls",
		COLS);
	mvchgat(LINES - 1, 0, -1, A_DIM, 0, NULL);
	refresh();
}

static void scroll_by(struct ht_screen *screen, const struct ht_board *board, int rows)
{
	size_t *position = board->opened ? &screen->first_caller : &screen->cursor;
	*position = (size_t)MAX((ptrdiff_t)*position + rows, 0);
}

static void sort_by(struct ht_screen *screen, enum ht_live_order order)
{
	screen->order = order;
	screen->cursor = 0;
}

static void take_key(struct ht_screen *screen, struct ht_board *board, int key)
{
	switch (key) {
	case 'q':
		screen->has_quit = true;
		break;
	case 'p':
	case ' ':
		screen->is_paused = !screen->is_paused;
		break;
	case 'l':
	case 'g':
	case 'c':
		sort_by(screen, key == 'l'   ? HT_LIVE_BY_BYTES
				: key == 'g' ? HT_LIVE_BY_GROWTH
					     : HT_LIVE_BY_CALLS);
		break;
	case KEY_UP:
	case 'k':
		scroll_by(screen, board, -1);
		break;
	case KEY_DOWN:
	case 'j':
		scroll_by(screen, board, 1);
		break;
	case KEY_PPAGE:
	case KEY_NPAGE:
		scroll_by(screen, board, key == KEY_PPAGE ? -PAGE_ROWS : PAGE_ROWS);
		break;
	case '\n':
	case KEY_ENTER:
	case KEY_RIGHT:
		board->opened = screen->selected;
		screen->first_caller = 0;
		break;
	case ESCAPE:
	case KEY_LEFT:
	case KEY_BACKSPACE:
		board->opened = 0;
		break;
	default:
		break;
	}
}

/* It takes one key at a time, since a key refers to what has been drawn. */
bool ht_screen_take_keys(struct ht_screen *screen, struct ht_board *board, int timeout_ms)
{
	int key = getch();
	if (key == ERR) {
		/* Standard output is there for the sake of its hang-up. */
		struct pollfd files[] = { { STDOUT_FILENO, 0, 0 }, { STDIN_FILENO, POLLIN, 0 } };
		poll(files, isatty(STDIN_FILENO) ? 2 : 1, timeout_ms);
		screen->has_quit |= (files[0].revents | files[1].revents) & (POLLHUP | POLLERR);
		key = getch();
	}
	take_key(screen, board, key);
	return key != ERR;
}

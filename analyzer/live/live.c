#include "analyzer/live/live.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/param.h>

#include "analyzer/live/follower.h"
#include "analyzer/live/lines.h"
#include "analyzer/live/screen.h"
#include "analyzer/report/terminal.h"

enum {
	POLL_MS = 50,
	/* Updates come as often as a small share of a core allows, within these limits. */
	SHORTEST_UPDATE_MS = 250,
	LONGEST_UPDATE_MS = 600,
	UPDATE_SHARE = 40,
	DEFAULT_INTERVAL_MS = 2000,
	FIRST_SUMMARY_MS = 500,
	DEFAULT_TOP = 5,
	BEHIND_MS = 1000
};

struct live_view {
	struct ht_follower follower;
	const struct ht_live_options *options;
	struct ht_board board;
	struct ht_screen screen;
	int64_t update_due_ms; /* This and the next two are on CLOCK_MONOTONIC. */
	int64_t summary_due_ms;
	int64_t caught_up_ms;
	bool has_left_file;
	int write_errno;
};

static volatile sig_atomic_t is_interrupted;

static void interrupt(int number)
{
	(void)number;
	is_interrupted = true;
}

static void catch_interrupts(void)
{
	static const int numbers[] = { SIGINT, SIGTERM, SIGHUP, SIGQUIT };
	for (size_t i = 0; i < HT_COUNT(numbers); i++) {
		struct sigaction old;
		if (sigaction(numbers[i], NULL, &old) == 0 && old.sa_handler == SIG_DFL)
			sigaction(numbers[i], &(struct sigaction){ .sa_handler = interrupt }, NULL);
	}
}

static const char *describe_state(const struct live_view *view)
{
	const struct ht_profile *profile = &view->follower.profile;
	if (view->screen.is_paused)
		return "paused";
	if (!view->follower.has_ended)
		return ht_clock_ms(CLOCK_MONOTONIC) - view->caught_up_ms > BEHIND_MS ? "catching up"
										     : "running";
	if (!profile->ending || view->follower.replay.summary.cut)
		return "cut short";
	return strcmp(ht_profile_string(profile, profile->ending), HT_END_KILLED) ? "ended"
										  : "killed";
}

static void update(struct live_view *view, bool is_current)
{
	if (!ht_follower_has_figures(&view->follower))
		return;
	int64_t before_ms = ht_clock_ms(CLOCK_THREAD_CPUTIME_ID);
	ht_board_update(&view->board, &view->follower.replay, is_current, view->screen.order);
	int64_t cost_ms = ht_clock_ms(CLOCK_THREAD_CPUTIME_ID) - before_ms;
	int64_t pause_ms = MIN(MAX(cost_ms * UPDATE_SHARE, SHORTEST_UPDATE_MS), LONGEST_UPDATE_MS);
	view->update_due_ms = ht_clock_ms(CLOCK_MONOTONIC) + MAX(pause_ms, cost_ms);
}

static void show_on_screen(struct live_view *view, bool is_waiting)
{
	struct ht_screen *screen = &view->screen;
	/* Nothing is read during a pause, so the replay stays as it is shown. */
	do {
		uint32_t opened = view->board.opened;
		enum ht_live_order order = screen->order;
		bool has_key = ht_screen_take_keys(screen, &view->board,
						   is_waiting || screen->is_paused ? POLL_MS : 0);
		bool is_due =
			!screen->is_paused && ht_clock_ms(CLOCK_MONOTONIC) >= view->update_due_ms;
		if (is_due || opened != view->board.opened || order != screen->order)
			update(view, is_waiting && !screen->is_paused && !view->follower.has_ended);
		if (is_due || has_key)
			ht_screen_draw(screen, &view->board, describe_state(view));
	} while (screen->is_paused && !screen->has_quit && !is_interrupted);
}

static void print_summary(struct live_view *view)
{
	const struct ht_board *board = &view->board;
	size_t count, top = view->options->top ? view->options->top : DEFAULT_TOP;
	struct ht_report report = { .out = stdout, .style.width = view->options->width };
	ht_print_live_totals(&report, board, describe_state(view));
	ht_print_live_headings(&report, view->screen.order,
			       ht_live_order_title(view->screen.order));
	HT_AUTO_FREE uint32_t *ranked = ht_board_rank(board, view->screen.order, &count);
	for (size_t i = 0; i < MIN(count, top); i++)
		ht_print_live_site(&report, board, view->screen.order, ranked[i]);
	ht_print_growing_sites(&report, board, top);
	if (putchar('\n') == EOF || fflush(stdout) != 0)
		view->write_errno = errno;
}

static void show_in_summaries(struct live_view *view, bool is_waiting)
{
	int64_t now_ms = ht_clock_ms(CLOCK_MONOTONIC);
	bool is_last = view->follower.has_ended;
	bool is_due = now_ms >= view->summary_due_ms && ht_follower_has_figures(&view->follower);
	if (is_due || is_last || (is_waiting && !view->board.has_figures))
		update(view, is_waiting && !is_last);
	if (view->board.has_figures && (is_due || is_last)) {
		print_summary(view);
		view->summary_due_ms =
			now_ms + (view->options->interval_ms ? view->options->interval_ms
							     : DEFAULT_INTERVAL_MS);
	}
	view->screen.has_quit = is_last || view->write_errno;
	if (is_waiting && !is_last)
		poll(NULL, 0, POLL_MS);
}

static bool visit(struct ht_follower *follower, bool is_waiting)
{
	struct live_view *view = (struct live_view *)follower;
	if (view->has_left_file && !follower->has_ended) {
		ht_board_leave_file(&view->board);
		view->has_left_file = false;
	}
	if (is_waiting)
		view->caught_up_ms = ht_clock_ms(CLOCK_MONOTONIC);
	if (view->screen.terminal)
		show_on_screen(view, is_waiting);
	else
		show_in_summaries(view, is_waiting);
	return !view->screen.has_quit && !is_interrupted;
}

static void leave(struct ht_follower *follower)
{
	struct live_view *view = (struct live_view *)follower;
	int64_t due_ms = view->update_due_ms;
	update(view, false);
	view->update_due_ms = due_ms;
	view->has_left_file = true;
}

struct ht_error *ht_live_run(const struct ht_live_options *options)
{
	int64_t now_ms = ht_clock_ms(CLOCK_MONOTONIC);
	struct live_view view = { .follower = { .path = options->path,
						.naming = options->naming,
						.visit = visit,
						.leave = leave },
				  .options = options,
				  .board.rules = options->folding,
				  .screen.order = options->order,
				  .update_due_ms = now_ms + POLL_MS,
				  .summary_due_ms = now_ms + FIRST_SUMMARY_MS,
				  .caught_up_ms = now_ms - BEHIND_MS / 2 };
	catch_interrupts(); /* Before ncurses, which would otherwise handle them. */
	ht_screen_open(&view.screen);
	struct ht_error *error = ht_follow(&view.follower);
	ht_screen_close(&view.screen);
	ht_board_deinit(&view.board);
	if (!error && view.write_errno)
		return ht_error_from_errno(view.write_errno, "cannot write standard output");
	return error;
}

#include "preload/writer/pipeline.h"

#include <sys/param.h>

#include "preload/writer/base/clock.h"
#include "preload/writer/base/failure.h"
#include "preload/writer/base/tables.h"

enum {
	CREW_WINDOWS = HT_STAGE_COUNT + 1, /* The last is being cleared. */
	LEAST_RING_BYTES = 32 << 10,	   /* Are drained between two pauses. */
	MOST_EVENT_BYTES = 4096 /* In the file, if it has a new stack of the greatest depth. */
};

static struct ht_crew_window *next_window(const struct ht_pipeline *pipeline)
{
	return &pipeline->windows[pipeline->opened % CREW_WINDOWS];
}

/* After the main thread, the crew has the decoders, then any resolver, and then the matchers. */
enum {
	FIRST_DECODER = 1
};

static unsigned resolver_of(struct ht_roles roles)
{
	return FIRST_DECODER + (roles.resolvers ? roles.decoders : 0);
}

static unsigned first_matcher_of(struct ht_roles roles)
{
	return FIRST_DECODER + roles.decoders + roles.resolvers;
}

static void work(void *context, unsigned member)
{
	struct ht_pipeline *pipeline = context;
	struct ht_crew_window *const *stages = pipeline->stages;
	struct ht_heap *heap = pipeline->dispatcher->heap;
	struct ht_roles roles = pipeline->roles;
	if (member < FIRST_DECODER) {
		struct ht_crew_window *window = stages[HT_STAGE_ACCOUNT];
		ht_ingest_deliver(pipeline->ingest, &window->events,
				  window->is_matched ? &window->matches : NULL);
		return;
	}
	unsigned decoder = member - FIRST_DECODER;
	if (stages[HT_STAGE_DECODE] && decoder < roles.decoders)
		ht_ingest_decode(pipeline->ingest, &stages[HT_STAGE_DECODE]->events, decoder,
				 roles.decoders);
	if (stages[HT_STAGE_DECODE] && decoder == pipeline->opened % roles.decoders)
		ht_window_clear(&next_window(pipeline)->events);
	if (stages[HT_STAGE_RESOLVE] && member == resolver_of(roles))
		ht_window_resolve(&stages[HT_STAGE_RESOLVE]->events, &heap->infos);
	if (member >= first_matcher_of(roles))
		ht_match_window(&stages[HT_STAGE_MATCH]->matches, member - first_matcher_of(roles),
				&stages[HT_STAGE_MATCH]->events, &heap->live,
				pipeline->births.items);
}

static void prepare_matching(struct ht_pipeline *pipeline, struct ht_crew_window *window)
{
	const struct ht_ingest *ingest = pipeline->ingest;
	struct ht_dispatcher *dispatcher = pipeline->dispatcher;
	window->matches.matcher_count = pipeline->roles.matchers;
	ht_check_memory(ht_array_reserve(&pipeline->births, ingest->readers.count));
	/* If the numbering of births starts again meanwhile, those so far are void. */
	for (uint32_t epoch = 0; epoch != dispatcher->heap->birth_epoch;) {
		epoch = dispatcher->heap->birth_epoch;
		for (size_t i = 0; i < ingest->active.count; i++) {
			uint32_t ring = ingest->active.items[i]->index;
			pipeline->births.items[ring] = ht_dispatcher_birth(dispatcher, ring);
		}
	}
}

/* The very first block gets an info of its own when it is accounted. */
static bool can_match(const struct ht_pipeline *pipeline, const struct ht_crew_window *window)
{
	return pipeline->roles.matchers && pipeline->ingest->infos->numbered &&
	       !ht_window_is_irregular(&window->events);
}

/* Whether accounting needs nothing that the crew changes in this step. */
static bool can_account_meanwhile(const struct ht_pipeline *pipeline)
{
	const struct ht_crew_window *accounted = pipeline->stages[HT_STAGE_ACCOUNT];
	const struct ht_crew_window *matched = pipeline->stages[HT_STAGE_MATCH];
	const struct ht_crew_window *resolved = pipeline->stages[HT_STAGE_RESOLVE];
	bool needs_live_blocks =
		!accounted->is_matched ||
		!ht_matches_are_complete(&accounted->matches, accounted->events.size);
	if (matched && matched->is_matched && needs_live_blocks)
		return false;
	return !resolved ||
	       ht_infos_prepare_overlap(pipeline->ingest->infos,
					resolved->events.size + resolved->events.late.count);
}

static uint32_t members_with_work(const struct ht_pipeline *pipeline)
{
	struct ht_crew_window *const *stages = pipeline->stages;
	struct ht_roles roles = pipeline->roles;
	uint32_t members = stages[HT_STAGE_ACCOUNT] != NULL;
	if (stages[HT_STAGE_DECODE])
		members |= ((1u << roles.decoders) - 1) << FIRST_DECODER;
	if (stages[HT_STAGE_RESOLVE])
		members |= 1u << resolver_of(roles);
	if (stages[HT_STAGE_MATCH] && stages[HT_STAGE_MATCH]->is_matched)
		members |= ((1u << roles.matchers) - 1) << first_matcher_of(roles);
	return members;
}

/* Moves each window on, and opens another if any is due. Returns false when none is left. */
static bool advance(struct ht_pipeline *pipeline)
{
	struct ht_crew_window **stages = pipeline->stages;
	if (stages[HT_STAGE_DECODE])
		ht_ingest_close(pipeline->ingest, &stages[HT_STAGE_DECODE]->events);
	if (stages[HT_STAGE_MATCH])
		ht_heap_review(pipeline->dispatcher->heap, stages[HT_STAGE_MATCH]->events.size);

	bool has_any = false;
	for (size_t stage = HT_STAGE_COUNT - 1; stage != HT_STAGE_DECODE; stage--) {
		stages[stage] = stages[stage - 1];
		has_any |= stages[stage] != NULL;
	}
	if (stages[HT_STAGE_MATCH])
		stages[HT_STAGE_MATCH]->is_matched = can_match(pipeline, stages[HT_STAGE_MATCH]);
	stages[HT_STAGE_DECODE] = NULL;
	if (pipeline->ingest->next_stamp >= pipeline->end_stamp)
		return has_any;
	stages[HT_STAGE_DECODE] = next_window(pipeline);
	pipeline->opened++;
	ht_ingest_open(pipeline->ingest, &stages[HT_STAGE_DECODE]->events, pipeline->end_stamp);
	return true;
}

static uint32_t plan(void *context)
{
	struct ht_pipeline *pipeline = context;
	struct ht_crew_window **stages = pipeline->stages;
	for (;;) {
		if (pipeline->accounts_alone)
			stages[HT_STAGE_ACCOUNT] = NULL;
		else if (!advance(pipeline))
			return 0;
		pipeline->accounts_alone =
			stages[HT_STAGE_ACCOUNT] && !can_account_meanwhile(pipeline);
		if (pipeline->accounts_alone)
			return 1;
		if (stages[HT_STAGE_MATCH] && stages[HT_STAGE_MATCH]->is_matched)
			prepare_matching(pipeline, stages[HT_STAGE_MATCH]);
		uint32_t members = members_with_work(pipeline);
		if (members)
			return members;
	}
}

void ht_pipeline_init(struct ht_pipeline *pipeline, struct ht_ingest *ingest,
		      struct ht_dispatcher *dispatcher, struct ht_staffing staffing)
{
	*pipeline = (struct ht_pipeline){ .ingest = ingest,
					  .dispatcher = dispatcher,
					  .staffing = staffing };
	ht_window_init(&pipeline->own_window, HT_WINDOW_SLOTS, 1);
	pipeline->own_window.is_local = true;
	ht_crew_init(&pipeline->crew, (struct ht_crew_task){ plan, work, pipeline });
}

static void run_alone(struct ht_pipeline *pipeline, uint64_t end_stamp)
{
	struct ht_ingest *ingest = pipeline->ingest;
	struct ht_event_window *window = &pipeline->own_window;
	do {
		ht_ingest_open(ingest, window, end_stamp);
		ht_ingest_decode(ingest, window, 0, 1);
		ht_ingest_close(ingest, window);
		ht_window_resolve(window, ingest->infos);
		ht_ingest_deliver(ingest, window, NULL);
		ht_heap_review(pipeline->dispatcher->heap, window->size);
		ht_window_clear(window);
	} while (ingest->next_stamp < end_stamp);
}

static void hire(struct ht_pipeline *pipeline)
{
	struct ht_staffing *staffing = &pipeline->staffing;
	struct ht_output *output = pipeline->dispatcher->output;
	struct ht_roles roles = pipeline->roles = ht_roles_for(staffing->threads);
	if (!ht_crew_grow(&pipeline->crew, first_matcher_of(roles) + roles.matchers) ||
	    !ht_output_use_packers(output, roles.packers)) {
		/* The program shares the limit that we have reached, and needs the room more. */
		ht_crew_dismiss(&pipeline->crew);
		ht_output_dismiss_packers(output);
		*staffing = ht_staffing_start(NULL, 1);
		pipeline->roles = ht_roles_for(1);
	}
	if (pipeline->windows || !pipeline->roles.decoders)
		return;
	pipeline->windows = ht_allocate_table(CREW_WINDOWS * sizeof(*pipeline->windows));
	for (size_t i = 0; i < CREW_WINDOWS; i++)
		ht_window_init(&pipeline->windows[i].events, HT_CREW_WINDOW_SLOTS, staffing->most);
}

/* Events take less room in the file than in the rings. */
static uint64_t events_until_pause(const struct ht_pipeline *pipeline)
{
	const struct ht_drain_pauses *pauses = &pipeline->pauses;
	uint64_t events = ht_ingest_stamps_left(pipeline->ingest);
	uint64_t room = pauses->room ? pauses->room(pauses->context) : UINT64_MAX;
	uint64_t unread = ht_ingest_unread_bytes(pipeline->ingest);
	if (unread <= room)
		return events;
	uint64_t least = MIN(1 + events * LEAST_RING_BYTES / unread, HT_WINDOW_SLOTS);
	return MIN(events, MAX(room / MOST_EVENT_BYTES, least));
}

/* Goes on until the drain ends, or a pause is due. */
static void run(struct ht_pipeline *pipeline)
{
	uint64_t events = events_until_pause(pipeline);
	uint64_t end_stamp = pipeline->ingest->next_stamp + events;
	/* A zoom's events are all notes, which only the main thread can pass on. */
	bool is_for_crew = events >= HT_LEAST_CREW_EVENTS && !pipeline->dispatcher->zoom->is_on;
	if (is_for_crew)
		hire(pipeline);
	if (is_for_crew && pipeline->roles.decoders) {
		/* An empty window takes any late events, so that the crew's first is regular. */
		run_alone(pipeline, pipeline->ingest->next_stamp);
		pipeline->end_stamp = end_stamp;
		ht_crew_run(&pipeline->crew);
	} else {
		run_alone(pipeline, end_stamp);
	}
}

bool ht_pipeline_drain(struct ht_pipeline *pipeline)
{
	struct ht_ingest *ingest = pipeline->ingest;
	uint64_t taken_before = ingest->events_taken;
	if (!ht_ingest_begin(ingest))
		return false;
	uint64_t start_ns = ht_now_ns();
	for (run(pipeline); ht_ingest_stamps_left(ingest); run(pipeline))
		pipeline->pauses.pause(pipeline->pauses.context);
	ht_staffing_note_drain(&pipeline->staffing, start_ns, ht_now_ns());
	return ingest->events_taken != taken_before;
}

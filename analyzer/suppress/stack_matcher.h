/* Matches Valgrind's rules against recorded stacks. */
#pragma once

#include "analyzer/profile/profile.h"
#include "analyzer/suppress/stack_rules.h"
#include "analyzer/suppress/symbol_patterns.h"

/* A name that the address has besides those of its frames. */
struct ht_ip_alias {
	uint32_t ip;
	uint32_t name;
};

struct ht_ip_aliases {
	struct ht_ip_alias *items; /* In the order of their addresses. */
	size_t count;
	size_t capacity;
};

struct ht_rule_frame {
	uint32_t trace;
	uint32_t ip;
	uint32_t frame; /* In the table. */
	bool is_inlined;
	bool is_optional; /* A library's inlined call, which a rule may leave out. */
};

/* A stack as rules see it, innermost first, without the allocation function. */
struct ht_rule_frames {
	struct ht_rule_frame *items;
	size_t count;
	size_t capacity;
	bool calls_new; /* The allocation function is C++'s operator new. */
};

/* Replaces the contents of frames. */
void ht_rule_frames_read(struct ht_rule_frames *frames, const struct ht_stack_table *table,
			 uint32_t trace);

struct ht_stack_matcher;

/* Borrows its arguments. The table must be complete. */
struct ht_stack_matcher *ht_stack_matcher_create(const struct ht_stack_rules *rules,
						 const struct ht_stack_table *table,
						 const struct ht_ip_aliases *aliases);
void ht_stack_matcher_destroy(struct ht_stack_matcher *matcher);
/* Chooses the stack that the next calls are about. */
void ht_stack_matcher_load(struct ht_stack_matcher *matcher, uint32_t trace);
bool ht_stack_matcher_try(struct ht_stack_matcher *matcher, const struct ht_stack_rule *rule);

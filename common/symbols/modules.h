/* What is loaded where in the traced process. Zero-initialise the table. */
#pragma once

#include "common/base/array.h"
#include "common/symbols/elf/search.h"

/* How much of a module is read. Each failure to read it moves it one step down. */
enum ht_read_depth {
	HT_READ_EVERYTHING,
	HT_READ_SYMBOLS,
	HT_READ_UNWIND_TABLE,
	HT_READ_NOTHING,
};

struct ht_module {
	struct ht_module_info info;
	enum ht_read_depth depth;
	bool is_unknown_to_lender; /* See struct ht_name_lender. */
	/* Which naming process has been told of it, if any, and by what number that knows it. */
	uint32_t worker;
	uint32_t number;
	char storage[]; /* The path and the build id. */
};

struct ht_modules {
	HT_ARRAY(struct ht_module *) loaded; /* By address. */
};

/* Takes over info->fd, even when memory runs out and it returns NULL, and copies the rest. */
struct ht_module *ht_module_create(const struct ht_module_info *info);
void ht_module_destroy(struct ht_module *module);

/* Takes over the module, which must overlap no other. Returns false when memory runs out. */
bool ht_modules_add(struct ht_modules *modules, struct ht_module *module);
/* Removes the first module that overlaps the range, and hands it over. NULL if there is none. */
struct ht_module *ht_modules_take(struct ht_modules *modules, uint64_t start, uint64_t end);
struct ht_module *ht_modules_find(const struct ht_modules *modules, uint64_t address);
void ht_modules_deinit(struct ht_modules *modules);

#include "preload/shim/allocators/jemalloc_tree.h"

#include <string.h>

#include "common/base/compiler.h"

enum {
	MAX_ROOT_NODES = 32,
	MAX_CHILDREN = 1024,
	LARGE_BYTES = 2 << 20
};

struct node {
	uintptr_t is_named; /* A bool, padded with zeros. */
	const char *name;
	size_t child_count;
	const struct node *children;
	ht_jemalloc_control *control;
};

static bool is_well_formed(const struct ht_image *image, const struct node *node)
{
	if (!ht_image_segment(image, node, sizeof(*node), PF_R) || node->is_named != 1 ||
	    !ht_image_segment(image, node->name, 1, PF_R))
		return false;
	if (node->control)
		return !node->child_count && !node->children &&
		       ht_image_segment(image, node->control, 1, PF_X);
	return node->child_count - 1 < MAX_CHILDREN &&
	       (uintptr_t)node->children % sizeof(void *) == 0 &&
	       ht_image_segment(image, node->children, sizeof(uintptr_t), PF_R);
}

/* The parent may be NULL, so that a path can be followed without a test at each step. */
static const struct node *child(const struct ht_image *image, const struct node *parent,
				const char *name)
{
	for (size_t i = 0; parent && i < parent->child_count; i++) {
		const struct node *node = &parent->children[i];
		if (!is_well_formed(image, node))
			break;
		if (ht_image_has_text_at(image, node->name, name))
			return node;
	}
	return NULL;
}

static ht_jemalloc_control *leaf(const struct ht_image *image, const struct node *parent,
				 const char *name)
{
	const struct node *node = child(image, parent, name);
	return node ? node->control : NULL;
}

static bool is_root(const struct ht_image *image, const struct node *root)
{
	static const char *const leaves[][2] = { { "thread", "allocated" },
						 { "config", "stats" },
						 { "opt", "narenas" },
						 { "arenas", "quantum" },
						 { "stats", "active" } };
	if (!leaf(image, root, "version") || !leaf(image, root, "epoch"))
		return false;
	for (size_t i = 0; i < HT_COUNT(leaves); i++)
		if (!leaf(image, child(image, root, leaves[i][0]), leaves[i][1]))
			return false;
	return true;
}

/* The function only copies a constant, so jemalloc need not be initialised. */
static void read_version(const struct ht_image *image, ht_jemalloc_control *control,
			 struct ht_jemalloc *jemalloc)
{
	const char *text = NULL;
	size_t size = sizeof(text);
	if (control(NULL, NULL, 0, (void *)&text, &size, NULL, 0) != 0 ||
	    !ht_image_segment(image, text, 1, PF_R))
		return;
	size_t length = strspn(text, "0123456789.");
	/* A build outside a git checkout calls itself 0.0.0. */
	if (length < sizeof(jemalloc->version) && *text != '0')
		memcpy(jemalloc->version, text, length);
}

static void describe(const struct ht_image *image, const struct node *root,
		     struct ht_jemalloc *jemalloc)
{
	const struct node *options = child(image, root, "opt");
	const struct node *hooks = child(image, child(image, root, "experimental"), "hooks");
	/* Builds between releases are common, so options date one better than its version does. */
	*jemalloc = (struct ht_jemalloc){
		.has_pvalloc = leaf(image, options, "prof_bt_max"),
		.has_inner_realloc = leaf(image, options, "zero_realloc"),
	};
	if (!leaf(image, hooks, "install") || !leaf(image, hooks, "remove"))
		return;
	jemalloc->install_hooks = leaf(image, hooks, "install");
	jemalloc->remove_hooks = leaf(image, hooks, "remove");
	read_version(image, leaf(image, root, "version"), jemalloc);
}

static bool search(const struct ht_image *image, const ElfW(Phdr) * segment,
		   struct ht_jemalloc *jemalloc)
{
	uintptr_t start = image->info.dlpi_addr + segment->p_vaddr, end = start + segment->p_filesz;
	for (uintptr_t at = (start + sizeof(at) - 1) & -sizeof(at);
	     at + 2 * sizeof(struct node) <= end; at += sizeof(at)) {
		const struct node *first = (const struct node *)at;
		if (ht_likely(first[0].is_named != 1) || first[1].is_named != 1 ||
		    first->children || !ht_image_has_text_at(image, first->name, "version"))
			continue;
		struct node root = { .child_count = MAX_ROOT_NODES, .children = first };
		if (is_root(image, &root)) {
			describe(image, &root, jemalloc);
			return true;
		}
	}
	return false;
}

static bool may_hold_tree(const struct ht_image *image, const ElfW(Phdr) * segment)
{
	/* Pointers that need relocating are in a writable segment; others are with the constants.
	 */
	return segment->p_type == PT_LOAD &&
	       segment->p_flags & (image->info.dlpi_addr ? PF_W : PF_R);
}

/* Few modules import what every jemalloc needs. A large one must use sbrk too, as it does by
 * default. */
static bool is_worth_searching(const struct ht_image *image)
{
	if (ht_image_export(image, "malloc"))
		return true;
	if (!ht_image_imports(image, "madvise") || !ht_image_imports(image, "pthread_key_create"))
		return false;
	size_t bytes = 0;
	for (size_t i = 0; i < image->info.dlpi_phnum; i++)
		if (may_hold_tree(image, &image->info.dlpi_phdr[i]))
			bytes += image->info.dlpi_phdr[i].p_filesz;
	return bytes < LARGE_BYTES || ht_image_imports(image, "sbrk");
}

bool ht_jemalloc_find(const struct ht_image *image, struct ht_jemalloc *jemalloc)
{
	if (!is_worth_searching(image))
		return false;
	for (size_t i = image->info.dlpi_phnum; i--;) {
		const ElfW(Phdr) *segment = &image->info.dlpi_phdr[i];
		if (may_hold_tree(image, segment) && search(image, segment, jemalloc))
			return true;
	}
	return false;
}

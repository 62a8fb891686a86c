#include "preload/shim/allocators/jemalloc_tree.h"

#include <string.h>

#include "common/base/compiler.h"

enum {
	MAX_ROOT_NODES = 32,
	MAX_CHILDREN = 1024,
	LARGE_BYTES = 2 << 20
};

struct mallctl_node {
	uintptr_t is_named; /* A bool, padded with zeros. */
	const char *name;
	size_t child_count;
	const struct mallctl_node *children;
	ht_jemalloc_control *control;
};

static bool is_well_formed(const struct ht_image *image, const struct mallctl_node *node)
{
	if (!ht_image_holds(image, node, sizeof(*node), PF_R) || node->is_named != 1 ||
	    !ht_image_holds(image, node->name, 1, PF_R))
		return false;
	if (node->control)
		return !node->child_count && !node->children &&
		       ht_image_holds(image, node->control, 1, PF_X);
	return node->child_count - 1 < MAX_CHILDREN &&
	       (uintptr_t)node->children % sizeof(void *) == 0 &&
	       ht_image_holds(image, node->children, sizeof(uintptr_t), PF_R);
}

/* The parent may be NULL, so that a path can be followed without a test at each step. */
static const struct mallctl_node *child(const struct ht_image *image,
					const struct mallctl_node *parent, const char *name)
{
	for (size_t i = 0; parent && i < parent->child_count; i++) {
		const struct mallctl_node *node = &parent->children[i];
		if (!is_well_formed(image, node))
			break;
		if (ht_image_has_text_at(image, node->name, name))
			return node;
	}
	return NULL;
}

static ht_jemalloc_control *leaf(const struct ht_image *image, const struct mallctl_node *parent,
				 const char *name)
{
	const struct mallctl_node *node = child(image, parent, name);
	return node ? node->control : NULL;
}

static bool is_root(const struct ht_image *image, const struct mallctl_node *root)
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
	    !ht_image_holds(image, text, 1, PF_R))
		return;
	size_t length = strspn(text, "0123456789.");
	/* A build outside a git checkout calls itself 0.0.0. */
	if (length < sizeof(jemalloc->version) && *text != '0')
		memcpy(jemalloc->version, text, length);
}

static void describe(const struct ht_image *image, const struct mallctl_node *root,
		     struct ht_jemalloc *jemalloc)
{
	const struct mallctl_node *options = child(image, root, "opt");
	const struct mallctl_node *hooks =
		child(image, child(image, root, "experimental"), "hooks");
	/* Builds between releases are common, so options date one better than its version does. */
	*jemalloc = (struct ht_jemalloc){
		.has_pvalloc = leaf(image, options, "prof_bt_max"),
		.has_inner_realloc = leaf(image, options, "zero_realloc"),
	};
	read_version(image, leaf(image, root, "version"), jemalloc);
	if (!leaf(image, hooks, "install") || !leaf(image, hooks, "remove"))
		return;
	jemalloc->install_hooks = leaf(image, hooks, "install");
	jemalloc->remove_hooks = leaf(image, hooks, "remove");
}

/* Looks for the array of the root's children, whose first is named "version". */
static bool search(const struct ht_image *image, struct ht_segment segment,
		   struct ht_jemalloc *jemalloc)
{
	uintptr_t start = segment.start, end = start + segment.file_size;
	for (uintptr_t at = (start + sizeof(at) - 1) & -sizeof(at);
	     at + 2 * sizeof(struct mallctl_node) <= end; at += sizeof(at)) {
		const struct mallctl_node *first = (const struct mallctl_node *)at;
		if (ht_likely(first[0].is_named != 1) || first[1].is_named != 1 ||
		    first->children || !ht_image_has_text_at(image, first->name, "version"))
			continue;
		struct mallctl_node root = { .child_count = MAX_ROOT_NODES, .children = first };
		if (is_root(image, &root)) {
			describe(image, &root, jemalloc);
			return true;
		}
	}
	return false;
}

static bool may_hold_tree(const struct ht_image *image, struct ht_segment segment)
{
	/* The tree holds pointers, so it is in a writable segment if the module is relocated. */
	return segment.type == PT_LOAD && segment.flags & (image->info.dlpi_addr ? PF_W : PF_R);
}

/*
 * A search reads all of a module's data, so most modules are ruled out by their imports first. A
 * large one must also import sbrk, as jemalloc does unless it is built with --disable-dss.
 */
static bool is_worth_searching(const struct ht_image *image)
{
	if (ht_image_export(image, "malloc"))
		return true;
	if (!ht_image_imports(image, "madvise") || !ht_image_imports(image, "pthread_key_create"))
		return false;
	size_t bytes = 0;
	for (size_t i = 0; i < ht_segment_count(&image->info); i++) {
		struct ht_segment segment = ht_segment_at(&image->info, i);
		bytes += may_hold_tree(image, segment) ? segment.file_size : 0;
	}
	return bytes < LARGE_BYTES || ht_image_imports(image, "sbrk");
}

bool ht_jemalloc_find(const struct ht_image *image, struct ht_jemalloc *jemalloc)
{
	if (!is_worth_searching(image))
		return false;
	for (size_t i = ht_segment_count(&image->info); i--;) {
		struct ht_segment segment = ht_segment_at(&image->info, i);
		if (may_hold_tree(image, segment) && search(image, segment, jemalloc))
			return true;
	}
	return false;
}

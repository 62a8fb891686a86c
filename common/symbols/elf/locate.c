#include "common/symbols/elf/locate.h"

#include <dirent.h>
#include <fcntl.h>
#include <libdeflate.h>
#include <limits.h>
#include <linux/openat2.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>

#include "common/base/text.h"
#include "common/symbols/elf/debuginfod.h"

#define SYSTEM_DEBUG_DIRECTORY "/usr/lib/debug"
#define MAX_BUILD_ID_SIZE 64

/* One search: candidates are tried in order, and ignored once one has been accepted. */
struct file_lookup {
	const struct ht_symbol_search *search;
	bool (*accept)(struct ht_elf_file *file, void *context);
	void *context;
	struct ht_elf_file *found;
};

/* The length of path's directory with its final slash, or 0 for a bare name. */
static int directory_length(const char *path)
{
	return (int)(ht_base_name(path) - path);
}

static const char *sysroot(const struct file_lookup *lookup)
{
	return lookup->search->sysroot ? lookup->search->sysroot : "";
}

/* What goes between the sysroot and path. */
static const char *separator(const struct file_lookup *lookup, const char *path)
{
	return lookup->search->sysroot && path[0] != '/' ? "/" : "";
}

static void try_file(struct file_lookup *lookup, const char *path, int fd)
{
	struct ht_elf_file *file = ht_elf_file_open(path, fd);
	if (file && lookup->accept(file, lookup->context))
		lookup->found = file;
	else
		ht_elf_file_close(file);
}

/* In a copy of another machine's files, an absolute symbolic link starts from the copy's root. */
static void try_links_inside_sysroot(struct file_lookup *lookup, const char *path)
{
	size_t length = strlen(sysroot(lookup));
	if (lookup->found || !length || strncmp(path, sysroot(lookup), length) != 0 ||
	    path[length] != '/')
		return;
	HT_AUTO_CLOSE int root = open(sysroot(lookup), O_PATH | O_CLOEXEC);
	struct open_how how = { .flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT };
	HT_AUTO_CLOSE int target =
		(int)syscall(SYS_openat2, root, path + length, &how, sizeof(how));
	if (target < 0)
		return;
	char link[32];
	snprintf(link, sizeof(link), "/proc/self/fd/%d", target);
	HT_AUTO_FREE char *resolved = realpath(link, NULL);
	if (resolved)
		try_file(lookup, resolved, -1);
}

HT_PRINTF(2, 3) static void try_path(struct file_lookup *lookup, const char *format, ...)
{
	if (lookup->found)
		return;
	char path[PATH_MAX];
	va_list arguments;
	va_start(arguments, format);
	int length = vsnprintf(path, sizeof(path), format, arguments);
	va_end(arguments);
	if (length <= 0 || (size_t)length >= sizeof(path))
		return;
	try_file(lookup, path, -1);
	try_links_inside_sysroot(lookup, path);
}

/* Looks in each listed directory, for the file's base name and then for its whole path. */
static void try_list(struct file_lookup *lookup, const char *const *list, const char *path,
		     const char *suffix)
{
	for (; list && *list; list++) {
		try_path(lookup, "%s/%s%s", *list, ht_base_name(path), suffix);
		try_path(lookup, "%s/%s%s", *list, path, suffix);
	}
}

static void try_listed_files(struct file_lookup *lookup, const char *const *list)
{
	for (; list && *list; list++)
		try_path(lookup, "%s", *list);
}

static void try_build_id(struct file_lookup *lookup, struct ht_bytes id, const char *suffix)
{
	if (id.size < 2 || id.size > MAX_BUILD_ID_SIZE)
		return;
	char hex[2 * MAX_BUILD_ID_SIZE + 1];
	for (size_t i = 0; i < id.size; i++)
		snprintf(hex + 2 * i, 3, "%02x", id.data[i]);
	for (const char *const *list = lookup->search->debug_paths; list && *list; list++)
		try_path(lookup, "%s/.build-id/%.2s/%s%s", *list, hex, hex + 2, suffix);
	try_path(lookup, "%s" SYSTEM_DEBUG_DIRECTORY "/.build-id/%.2s/%s%s", sysroot(lookup), hex,
		 hex + 2, suffix);
}

static void try_debuginfod(struct file_lookup *lookup, struct ht_bytes id,
			   enum ht_debuginfod_kind kind)
{
	if (lookup->found || !lookup->search->use_debuginfod || !id.size)
		return;
	HT_AUTO_FREE char *path = ht_debuginfod_fetch(id, kind);
	if (path)
		try_file(lookup, path, -1);
}

static struct ht_bytes build_id_of(const struct ht_module_info *module)
{
	return (struct ht_bytes){ module->build_id, module->build_id_size };
}

static bool has_build_id(struct ht_elf_file *file, void *id)
{
	return ht_bytes_equal(file->build_id, *(const struct ht_bytes *)id);
}

static bool is_the_open_module(struct ht_elf_file *file, void *context)
{
	const struct ht_module_info *module = context;
	return module->build_id_size ? ht_bytes_equal(file->build_id, build_id_of(module))
				     : ht_file_version_matches(&module->version, &file->status);
}

/* With no id to go by, the layout in memory must agree. A debug file has the same. */
static bool has_layout_of(const struct ht_elf_file *file, const struct ht_module_info *module)
{
	return ht_elf_file_load_end(file) == module->end - module->bias &&
	       (!module->load_size || ht_elf_file_load_size(file) == module->load_size);
}

static bool is_the_module(struct ht_elf_file *file, void *context)
{
	const struct ht_module_info *module = context;
	bool may_have_any_id = !module->build_id_size && module->load_size;
	if (!may_have_any_id && !ht_bytes_equal(file->build_id, build_id_of(module)))
		return false;
	/* A debug file has the build id too, but only placeholders for the code. */
	if (ht_elf_file_has_section(file, ".shstrtab") && !ht_elf_file_has_section(file, ".text") &&
	    !ht_elf_file_has_section(file, ".eh_frame"))
		return false;
	if (module->build_id_size)
		return true;
	if (module->version.is_known)
		return ht_file_version_matches(&module->version, &file->status);
	return has_layout_of(file, module);
}

struct ht_elf_file *ht_locate_binary(const struct ht_symbol_search *search,
				     const struct ht_module_info *module)
{
	struct ht_module_info wanted = *module;
	struct file_lookup lookup = { .search = search,
				      .accept = is_the_open_module,
				      .context = &wanted };
	const char *path = module->path;
	if (module->fd >= 0)
		try_file(&lookup, path, module->fd);

	lookup.accept = is_the_module;
	try_list(&lookup, search->extra_paths, path, "");
	if (module->build_id_size)
		try_listed_files(&lookup, search->extra_paths);
	try_path(&lookup, "%s%s%s", sysroot(&lookup), separator(&lookup, path), path);
	if (module->build_id_size) {
		try_path(&lookup, "%s", path);
		try_list(&lookup, search->debug_paths, path, "");
		try_build_id(&lookup, build_id_of(module), "");
		try_debuginfod(&lookup, build_id_of(module), HT_DEBUGINFOD_EXECUTABLE);
	}
	return lookup.found;
}

struct debug_file_test {
	struct ht_bytes build_id;
	const char *link; /* The name in .gnu_debuglink, or NULL. */
	uint32_t link_crc;
	const char *needed_section;
	const struct ht_module_info
		*gone; /* A module of which only the layout is known, or NULL. */
};

static void read_debuglink(struct ht_elf_file *binary, struct debug_file_test *test)
{
	struct ht_bytes link = ht_elf_file_section(binary, ".gnu_debuglink");
	if (link.size <= sizeof(test->link_crc) ||
	    !memchr(link.data, '\0', link.size - sizeof(test->link_crc)))
		return;
	test->link = (const char *)link.data;
	memcpy(&test->link_crc, link.data + link.size - sizeof(test->link_crc),
	       sizeof(test->link_crc));
}

/* Small libraries often have the same layout, so the name must be NAME or NAME.anything too. */
static bool is_named_after(const char *path, const char *module_path)
{
	const char *name = ht_base_name(path), *wanted = ht_base_name(module_path);
	size_t length = strlen(wanted);
	return strncmp(name, wanted, length) == 0 && (!name[length] || name[length] == '.');
}

static bool is_the_debug_file(struct ht_elf_file *file, void *context)
{
	const struct debug_file_test *test = context;
	if (!ht_elf_file_has_section(file, test->needed_section))
		return false;
	if (test->gone)
		return is_named_after(file->path, test->gone->path) &&
		       has_layout_of(file, test->gone);
	if (!ht_bytes_equal(file->build_id, test->build_id))
		return false;
	return test->build_id.size ||
	       (test->link &&
		libdeflate_crc32(0, file->image.data, file->image.size) == test->link_crc);
}

/* GDB's places for the file that a debuglink names. */
static void try_debuglink(struct file_lookup *lookup, const char *link, const char *path,
			  const char *binary_path)
{
	int directory = directory_length(path);
	for (const char *const *list = lookup->search->debug_paths; list && *list; list++) {
		try_path(lookup, "%s/%s", *list, link);
		try_path(lookup, "%s/%.*s%s", *list, directory, path, link);
	}
	HT_AUTO_FREE char *real_path = realpath(binary_path, NULL);
	const char *neighbours[] = { binary_path, real_path ? real_path : binary_path };
	for (size_t i = 0; i < HT_COUNT(neighbours); i++) {
		int length = directory_length(neighbours[i]);
		try_path(lookup, "%.*s%s", length, neighbours[i], link);
		try_path(lookup, "%.*s.debug/%s", length, neighbours[i], link);
		try_path(lookup, SYSTEM_DEBUG_DIRECTORY "/%.*s%s", length, neighbours[i], link);
	}
	try_path(lookup, "%s" SYSTEM_DEBUG_DIRECTORY "/%.*s%s", sysroot(lookup), directory, path,
		 link);
}

static void try_local_debug_files(struct file_lookup *lookup, const char *path,
				  const struct ht_elf_file *binary)
{
	const struct debug_file_test *test = lookup->context;
	const char *binary_path = binary ? binary->path : path;
	const char *const *lists[] = { lookup->search->debug_paths, lookup->search->extra_paths };
	for (size_t i = 0; i < HT_COUNT(lists); i++) {
		try_listed_files(lookup, lists[i]);
		try_list(lookup, lists[i], path, ".debug");
		try_list(lookup, lists[i], path, "");
	}
	try_build_id(lookup, test->build_id, ".debug");
	if (test->link)
		try_debuglink(lookup, test->link, path, binary_path);
	try_path(lookup, "%s.debug", binary_path);
	if (test->gone) /* The module's place may hold its debug file, as in a copied tree. */
		try_path(lookup, "%s%s%s", sysroot(lookup), separator(lookup, path), path);
	try_path(lookup, "%s" SYSTEM_DEBUG_DIRECTORY "/%s.debug", sysroot(lookup), path);
}

/* The debuglink's name is unknown when the binary is gone, so look at every file. */
static void try_directory_contents(struct file_lookup *lookup, const char *const *list)
{
	for (; list && *list && !lookup->found; list++) {
		DIR *directory = opendir(*list);
		if (!directory)
			continue;
		for (struct dirent *entry; !lookup->found && (entry = readdir(directory));)
			try_path(lookup, "%s/%s", *list, entry->d_name);
		closedir(directory);
	}
}

struct ht_elf_file *ht_locate_debug_file(const struct ht_symbol_search *search,
					 const struct ht_module_info *module,
					 struct ht_elf_file *binary)
{
	struct debug_file_test test = {
		.build_id = binary ? binary->build_id : build_id_of(module),
		.needed_section = ".debug_info",
	};
	if (binary)
		read_debuglink(binary, &test);
	else if (!module->build_id_size && module->load_size && !module->version.is_known)
		test.gone = module;
	if (!test.build_id.size && !test.link && !test.gone)
		return NULL;

	struct file_lookup lookup = { .search = search,
				      .accept = is_the_debug_file,
				      .context = &test };
	try_local_debug_files(&lookup, module->path, binary);
	try_directory_contents(&lookup, search->debug_paths);
	try_debuginfod(&lookup, test.build_id, HT_DEBUGINFOD_DEBUG_FILE);
	if (!binary || !ht_elf_file_has_section(binary, ".symtab")) {
		test.needed_section = ".symtab";
		try_local_debug_files(&lookup, module->path, binary);
		try_directory_contents(&lookup, search->debug_paths);
	}
	return lookup.found;
}

struct ht_elf_file *ht_locate_supplement(const struct ht_symbol_search *search,
					 struct ht_elf_file *debug_file)
{
	struct ht_bytes link = ht_elf_file_section(debug_file, ".gnu_debugaltlink");
	if (!link.size)
		return NULL;
	const char *path = (const char *)link.data;
	struct ht_bytes id = ht_bytes_slice(link, strnlen(path, link.size) + 1, SIZE_MAX);
	if (!id.size)
		return NULL;

	struct file_lookup lookup = { .search = search, .accept = has_build_id, .context = &id };
	try_build_id(&lookup, id, ".debug");
	try_listed_files(&lookup, search->debug_paths);
	try_list(&lookup, search->debug_paths, path, "");
	if (strncmp(path, SYSTEM_DEBUG_DIRECTORY "/", sizeof(SYSTEM_DEBUG_DIRECTORY)) == 0)
		try_list(&lookup, search->debug_paths, path + sizeof(SYSTEM_DEBUG_DIRECTORY), "");
	if (path[0] == '/')
		try_path(&lookup, "%s%s", sysroot(&lookup), path);

	/* A relative link starts from the real file, not from its link in .build-id. */
	HT_AUTO_FREE char *real_path = realpath(debug_file->path, NULL);
	const char *owner = real_path ? real_path : debug_file->path;
	try_path(&lookup, "%.*s%s", directory_length(owner), owner, path);
	try_path(&lookup, "%.*s%s", directory_length(owner), owner, ht_base_name(path));
	try_debuginfod(&lookup, id, HT_DEBUGINFOD_DEBUG_FILE);
	return lookup.found;
}

struct ht_elf_file *ht_locate_split_file(const struct ht_symbol_search *search, const char *path,
					 const char *neighbour,
					 bool (*accept)(struct ht_elf_file *file, void *context),
					 void *context)
{
	struct file_lookup lookup = { .search = search, .accept = accept, .context = context };
	try_path(&lookup, "%s%s%s", sysroot(&lookup), separator(&lookup, path), path);
	try_path(&lookup, "%.*s%s", directory_length(neighbour), neighbour, ht_base_name(path));
	try_path(&lookup, "%.*s%s", directory_length(neighbour), neighbour, path);
	try_listed_files(&lookup, search->debug_paths);
	try_list(&lookup, search->debug_paths, path, "");
	try_list(&lookup, search->extra_paths, path, "");
	return lookup.found;
}

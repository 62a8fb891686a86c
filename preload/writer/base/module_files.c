#include "preload/writer/base/module_files.h"

#include <inttypes.h>
#include <string.h>

#include "common/base/compiler.h"
#include "common/symbols/elf/load_size.h"

#define OWN_DESCRIPTOR "/proc/self/fd/%d"

/* One attempt to find a module's file. */
struct module_search {
	const struct ht_traced_process *process;
	const struct ht_rights *rights; /* NULL if they are ours. */
	const struct ht_module_change *module;
	char *path; /* For people to read, and for the search for debug files. */
	bool is_deleted;
};

static const char *after_prefix(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

/*
 * Opens `rest` below one of the links in the program's /proc directory, or the link's own target if
 * that is empty. Only following the link takes our rights.
 */
static int open_below(const struct module_search *search, const char *link, const char *rest)
{
	HT_AUTO_CLOSE int anchor = openat(search->process->proc_fd, link, O_PATH | O_CLOEXEC);
	if (anchor < 0)
		return -1;
	rest += strspn(rest, "/");
	char itself[32];
	snprintf(itself, sizeof(itself), OWN_DESCRIPTOR, anchor);
	return ht_open_with_rights(search->rights, anchor, *rest ? rest : itself);
}

/* Opens what path means to the program, whose root, directory and descriptors are not ours. */
static int open_as_program(const struct module_search *search, const char *path)
{
	const char *number = after_prefix(path, "/proc/self/fd/");
	if (number || (number = after_prefix(path, "/dev/fd/"))) {
		char link[32], *rest;
		snprintf(link, sizeof(link), "fd/%lu", strtoul(number, &rest, 10));
		return open_below(search, link, rest);
	}
	if (after_prefix(path, "/proc/self/"))
		return -1;
	int fd = open_below(search, *path == '/' ? "root" : "cwd", path);
	return fd >= 0 ? fd : ht_open_with_rights(search->rights, AT_FDCWD, path);
}

static bool is_lasting_name(const char *name)
{
	return *name == '/' && !after_prefix(name, "/proc/") && !after_prefix(name, "/dev/fd/");
}

static bool strip_deleted_mark(char *path)
{
	static const char mark[] = " (deleted)";
	size_t length = strlen(path);
	if (length < strlen(mark) || strcmp(path + length - strlen(mark), mark) != 0)
		return false;
	path[length - strlen(mark)] = '\0';
	return true;
}

static bool read_link(int directory, const char *link, char target[static PATH_MAX])
{
	ssize_t length = readlinkat(directory, link, target, PATH_MAX - 1);
	if (length > 0)
		target[length] = '\0';
	return length > 0;
}

/* The loader has only just opened this name, so there is no need to read the list of mappings. */
static int open_new_module(struct module_search *search)
{
	const char *name = search->module->name;
	/* The loader names the vDSO without a slash, and it has no file. */
	int fd = strchr(name, '/') ? open_as_program(search, name) : -1;
	if (fd < 0 || is_lasting_name(name))
		return fd;
	char link[32];
	snprintf(link, sizeof(link), OWN_DESCRIPTOR, fd);
	if (read_link(AT_FDCWD, link, search->path))
		strip_deleted_mark(search->path);
	return fd;
}

static bool has_inode(int fd, uint64_t inode)
{
	struct stat status;
	return fstat(fd, &status) == 0 && status.st_ino == inode;
}

/* The module's name may have come to mean another file, so the kernel's list decides. */
static int open_mapped_file(struct module_search *search, const struct ht_maps_entry *entry,
			    const char *mapped_path)
{
	const char *name = search->module->name;
	int fd = is_lasting_name(name) ? open_as_program(search, name) : -1;
	if (fd >= 0 && has_inode(fd, entry->inode))
		return fd;
	ht_close_at(&fd);

	char path[PATH_MAX];
	bool is_executable =
		read_link(search->process->proc_fd, "exe", path) && strcmp(path, mapped_path) == 0;
	snprintf(path, sizeof(path), "%s", mapped_path);
	search->is_deleted = strip_deleted_mark(path);
	bool keeps_name = is_lasting_name(name) && fd >= 0;
	snprintf(search->path, PATH_MAX, "%s", keeps_name ? name : path);

	fd = is_executable ? open_below(search, "exe", "") : -1;
	if (fd < 0 && !search->is_deleted)
		fd = open_as_program(search, path);
	char range[48]; /* Only a privileged user may open what is in map_files. */
	snprintf(range, sizeof(range), "map_files/%" PRIx64 "-%" PRIx64, entry->start, entry->end);
	if (fd < 0)
		fd = open_below(search, range, "");
	/* A file that has taken the name will do only if a build id can vouch for it. */
	if (fd < 0 &&
	    (!search->is_deleted || search->module->build_id_size || !is_lasting_name(name)))
		fd = open_as_program(search, name);
	if (fd >= 0 && search->is_deleted && !search->module->build_id_size && !is_executable &&
	    !has_inode(fd, entry->inode)) {
		close(fd);
		return -1;
	}
	return fd;
}

/* Returns false if no file is listed at the module's address. */
static bool open_if_listed(struct module_search *search, struct ht_maps *maps, int *fd)
{
	const struct ht_maps_entry *entry = ht_maps_find(maps, search->module->start);
	const char *path = entry && entry->inode ? strchr(ht_maps_name(maps, entry), '/') : NULL;
	if (!path)
		return false;
	*fd = open_mapped_file(search, entry, path);
	maps->entries.items[entry - maps->entries.items].inode = 0;
	return true;
}

static int open_module(struct ht_module_files *files, struct module_search *search)
{
	if (!files->has_first_maps && ht_maps_read(&files->first_maps, files->process->maps) != 0)
		ht_maps_deinit(&files->first_maps);
	files->has_first_maps = true;
	const char *name = search->module->name;
	int fd = -1;
	if (open_if_listed(search, &files->first_maps, &fd) && fd >= 0)
		return fd;
	/* The shim puts "./" before the executable's path, which may be that of a script. */
	bool is_executable = after_prefix(name, ".//");
	if (!search->is_deleted && !is_executable && (fd = open_new_module(search)) >= 0)
		return fd;
	if (strchr(name, '/') &&
	    ht_maps_read_until(&files->maps, files->process->maps, search->module->start) == 0 &&
	    open_if_listed(search, &files->maps, &fd))
		return fd;
	if (!is_executable)
		return -1;
	snprintf(search->path, PATH_MAX, "%s", name + 2);
	return open_as_program(search, search->path);
}

struct ht_module_info ht_module_files_open(struct ht_module_files *files,
					   const struct ht_rights *rights,
					   const struct ht_module_change *module)
{
	snprintf(files->path, sizeof(files->path), "%s", module->name);
	struct module_search search = { files->process, rights, module, files->path, false };
	struct ht_module_info info = { .path = files->path,
				       .fd = open_module(files, &search),
				       .bias = module->bias,
				       .start = module->start,
				       .end = module->end,
				       .build_id = module->build_id,
				       .build_id_size = module->build_id_size };
	info.version.is_known = search.is_deleted;
	struct stat status;
	if (info.fd < 0 || fstat(info.fd, &status) != 0)
		return info;
	info.version = ht_file_version_of(&status);
	if (!info.build_id_size)
		info.load_size = ht_elf_read_load_size(info.fd);
	/* A program can have more modules than we have descriptors. The rest are found by path. */
	if (info.fd >= getdtablesize() / 4 * 3) {
		close(info.fd);
		info.fd = -1;
	}
	return info;
}

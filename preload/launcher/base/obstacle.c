#include "preload/launcher/base/obstacle.h"

#include <fcntl.h>
#include <gelf.h>
#include <link.h>
#include <stdbool.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>

#include "preload/launcher/base/installation.h"

enum {
	SCRIPT_LINE_BYTES = 256, /* These two are the kernel's limits. */
	MAX_INTERPRETERS = 5,
};

extern const ElfW(Ehdr) __ehdr_start; /* The linker's name for the launcher's own ELF header. */

#define SANITIZED(name) \
	"is built with " name ", which replaces malloc; build it without -fsanitize to trace it"
static const struct {
	const char *symbol;
	const char *obstacle;
} sanitizers[] = {
	{ "__asan_init", SANITIZED("AddressSanitizer (ASan)") },
	{ "__hwasan_init", SANITIZED("HWAddressSanitizer") },
	{ "__msan_init", SANITIZED("MemorySanitizer") },
	{ "__tsan_init", SANITIZED("ThreadSanitizer") },
};

/* The loader ignores LD_PRELOAD when exec changes a process's privileges. */
static const char *privilege_obstacle(const char *path, const struct stat *status)
{
	struct statvfs mount;
	if (prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 1 ||
	    (statvfs(path, &mount) == 0 && (mount.f_flag & ST_NOSUID)))
		return NULL;
	if ((status->st_mode & S_ISUID) && status->st_uid != getuid())
		return "is setuid, so the loader ignores LD_PRELOAD; run heaptrace as the file's "
		       "owner, or trace a plain copy";
	if ((status->st_mode & S_ISGID) && (status->st_mode & S_IXGRP) &&
	    status->st_gid != getgid())
		return "is setgid, so the loader ignores LD_PRELOAD; run heaptrace in the file's "
		       "group, or trace a plain copy";
	if (getuid() != 0 && getxattr(path, "security.capability", NULL, 0) > 0)
		return "has file capabilities, so the loader ignores LD_PRELOAD; run heaptrace as "
		       "root, or trace a plain copy";
	return NULL;
}

static Elf_Data *find_segment(Elf *elf, uint32_t type, Elf_Type contents)
{
	GElf_Phdr header;
	for (int i = 0; gelf_getphdr(elf, i, &header); i++)
		if (header.p_type == type)
			return elf_getdata_rawchunk(elf, (int64_t)header.p_offset, header.p_filesz,
						    contents);
	return NULL;
}

/* Like a static program, the loader has no PT_INTERP, but unlike one it has a DT_SONAME. */
static bool is_loader(Elf *elf)
{
	Elf_Data *dynamic = find_segment(elf, PT_DYNAMIC, ELF_T_DYN);
	GElf_Dyn entry;
	for (int i = 0; gelf_getdyn(dynamic, i, &entry) && entry.d_tag != DT_NULL; i++)
		if (entry.d_tag == DT_SONAME)
			return true;
	return false;
}

/* Returns the symbol's section, SHN_UNDEF if it is only used, or -1 if the table lacks it. */
static int find_symbol(Elf *elf, uint32_t table_type, const char *wanted)
{
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		GElf_Shdr header;
		if (!gelf_getshdr(section, &header) || header.sh_type != table_type)
			continue;
		Elf_Data *symbols = elf_getdata(section, NULL);
		GElf_Sym symbol;
		for (int i = 0; gelf_getsym(symbols, i, &symbol); i++) {
			const char *name = elf_strptr(elf, header.sh_link, symbol.st_name);
			if (name && strcmp(name, wanted) == 0)
				return symbol.st_shndx;
		}
	}
	return -1;
}

static const char *sanitizer_obstacle(Elf *elf)
{
	/*
	 * A statically linked sanitizer may export only its malloc, and then only the full symbol
	 * table names it. That table can be huge, so we search it only in this case.
	 */
	bool has_own_malloc = find_symbol(elf, SHT_DYNSYM, "malloc") > SHN_UNDEF;
	for (size_t i = 0; i < HT_COUNT(sanitizers); i++)
		if (find_symbol(elf, SHT_DYNSYM, sanitizers[i].symbol) >= 0 ||
		    (has_own_malloc && find_symbol(elf, SHT_SYMTAB, sanitizers[i].symbol) >= 0))
			return sanitizers[i].obstacle;
	return NULL;
}

static const char *elf_obstacle(Elf *elf)
{
	GElf_Ehdr header;
	if (!gelf_getehdr(elf, &header) || !header.e_phnum)
		return NULL; /* Not a program: exec will say so. */
	if (header.e_ident[EI_CLASS] == ELFCLASS32 && __ehdr_start.e_ident[EI_CLASS] == ELFCLASS64)
		return "is a 32-bit program, and this heaptrace is 64-bit; build it for 64 bits to "
		       "trace it";
	if (header.e_machine != __ehdr_start.e_machine)
		return "is for another architecture; use a heaptrace that is built for it";
	Elf_Data *interpreter = find_segment(elf, PT_INTERP, ELF_T_BYTE);
	if (!interpreter && !is_loader(elf))
		return "is statically linked, so no library can be loaded into it; link it "
		       "dynamically, or if it only starts another program, put heaptrace after it";
	if (interpreter && memmem(interpreter->d_buf, interpreter->d_size, "ld-musl", 7))
		return "uses musl, and heaptrace needs glibc; build it for glibc to trace it";
	return sanitizer_obstacle(elf);
}

const char *ht_contents_obstacle(int fd)
{
	elf_version(EV_CURRENT);
	Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
	const char *obstacle = elf_obstacle(elf);
	elf_end(elf);
	return obstacle;
}

/* The file that a #! line runs, seeing through env; NULL if there is no such line. */
static char *script_interpreter(int fd)
{
	char line[SCRIPT_LINE_BYTES + 1] = "";
	if (pread(fd, line, SCRIPT_LINE_BYTES, 0) < 2 || memcmp(line, "#!", 2) != 0)
		return NULL;
	line[strcspn(line, "\n")] = '\0';
	char *rest;
	const char *word = strtok_r(line + 2, " \t", &rest);
	if (!word || strcmp(basename(word), "env") != 0)
		return word ? strdup(word) : NULL;
	while ((word = strtok_r(NULL, " \t", &rest)))
		if (word[0] != '-' && !strchr(word, '='))
			return ht_find_in_path(word);
	return NULL;
}

static struct ht_error *examine(const char *command, const char *path, int depth)
{
	struct stat status;
	if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) || access(path, X_OK) != 0)
		return NULL;
	HT_AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	HT_AUTO_FREE char *interpreter = fd < 0 ? NULL : script_interpreter(fd);
	if (interpreter)
		return depth < MAX_INTERPRETERS ? examine(command, interpreter, depth + 1) : NULL;
	const char *obstacle = privilege_obstacle(path, &status);
	if (!obstacle && fd >= 0)
		obstacle = ht_contents_obstacle(fd);
	if (!obstacle)
		return NULL;
	if (depth > 0)
		return ht_error_create("%s runs untraced: its interpreter %s %s", command, path,
				       obstacle);
	return ht_error_create("%s runs untraced: it %s", command, obstacle);
}

struct ht_error *ht_find_obstacle(const char *command)
{
	HT_AUTO_FREE char *path = ht_find_in_path(command);
	return path ? examine(command, path, 0) : NULL;
}

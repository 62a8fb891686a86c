#include "preload/writer/finder/plan_cache.h"

#include <fcntl.h>
#include <libdeflate.h>
#include <limits.h>
#include <stdio.h>

#include "common/base/compiler.h"
#include "common/base/index_map.h"

enum {
	/*
	 * A key chooses one of this many files, and replaces what is there, so the size is bounded.
	 */
	FILES = 512,
	CHUNK_BYTES = 128 << 10,
};

struct cached_plan {
	uint32_t checksum; /* Of the rest. Runs that write at once may leave a mixture. */
	struct ht_plan_key key;
	struct ht_search_result result;
};

static struct cached_plan cached;

struct ht_plan_key ht_plan_key_of(const struct ht_elf_file *file, enum ht_allocator_family family,
				  bool has_debug_file)
{
	struct stat own = { 0 };
	stat("/proc/self/exe", &own);
	struct ht_plan_key key = {
		.finder = ht_hash_word((uint64_t)own.st_mtime) ^ (uint64_t)own.st_size,
		.size = file->image.size,
		.family = family,
		.has_debug_file = has_debug_file,
	};
	/* Both checksums read each chunk while it is in the processor's cache. */
	for (size_t at = 0; at < file->image.size; at += CHUNK_BYTES) {
		struct ht_bytes chunk = ht_bytes_slice(file->image, at, CHUNK_BYTES);
		key.checksums[0] = libdeflate_crc32(key.checksums[0], chunk.data, chunk.size);
		key.checksums[1] = libdeflate_adler32(key.checksums[1], chunk.data, chunk.size);
	}
	return key;
}

/* A plan says how to rewrite the program, so only the user may have been able to change it. */
static int open_if_private(int directory, const char *name, int flags)
{
	int fd = openat(directory, name, flags | O_CLOEXEC | O_NONBLOCK, 0600);
	struct stat status;
	if (fd < 0 || (fstat(fd, &status) == 0 && status.st_uid == geteuid() &&
		       !(status.st_mode & (S_IWGRP | S_IWOTH))))
		return fd;
	close(fd);
	return -1;
}

/* Nothing is made in another user's directory, such as the $HOME that sudo has kept. */
static int open_directory(void)
{
	const char *cache = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
	bool has_cache = cache && *cache == '/';
	if (!has_cache && (!home || *home != '/'))
		return -1;
	char path[PATH_MAX];
	struct stat status;
	snprintf(path, sizeof(path), "%s%s", has_cache ? cache : home, has_cache ? "" : "/.cache");
	if (has_cache || (stat(home, &status) == 0 && status.st_uid == geteuid()))
		mkdir(path, 0700);
	HT_AUTO_CLOSE int parent = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (parent < 0 || fstat(parent, &status) != 0)
		return -1;
	if (status.st_uid == geteuid() || status.st_mode & S_IWOTH)
		mkdirat(parent, "heaptrace", 0700);
	return open_if_private(parent, "heaptrace", O_RDONLY | O_DIRECTORY);
}

static int open_file(const struct ht_plan_key *key, int flags)
{
	char name[32];
	/* Two installations must not keep replacing each other's plan. */
	uint32_t number = key->checksums[0] + key->family + (uint32_t)key->finder;
	snprintf(name, sizeof(name), "allocator-%03x", number % FILES);
	HT_AUTO_CLOSE int directory = open_directory();
	return directory < 0 ? -1 : open_if_private(directory, name, flags | O_NOFOLLOW);
}

static uint32_t checksum(void)
{
	return libdeflate_crc32(0, &cached.key, sizeof(cached) - offsetof(struct cached_plan, key));
}

bool ht_plan_cache_load(const struct ht_plan_key *key, struct ht_search_result *ret)
{
	HT_AUTO_CLOSE int fd = open_file(key, O_RDONLY);
	if (fd < 0 || read(fd, &cached, sizeof(cached)) != sizeof(cached) ||
	    cached.checksum != checksum() || memcmp(&cached.key, key, sizeof(*key)) != 0)
		return false;
	*ret = cached.result;
	return true;
}

void ht_plan_cache_store(const struct ht_plan_key *key, const struct ht_search_result *result)
{
	cached.key = *key;
	cached.result = *result;
	cached.checksum = checksum();
	HT_AUTO_CLOSE int fd = open_file(key, O_WRONLY | O_CREAT);
	ssize_t written __attribute__((unused)) = write(fd, &cached, sizeof(cached));
}

#include "common/proc/file.h"

#include <errno.h>

#include "common/base/compiler.h"

FILE *ht_proc_open(int directory, const char *path)
{
	int fd = openat(directory, path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return NULL;
	FILE *file = fdopen(fd, "r");
	if (!file) {
		close(fd);
		errno = ENOMEM;
	}
	return file;
}

bool ht_proc_read_value(int directory, const char *path, char *value, size_t size)
{
	HT_AUTO_CLOSE int fd = openat(directory, path, O_RDONLY | O_CLOEXEC);
	ssize_t length = fd < 0 ? -1 : read(fd, value, size);
	if (length <= 0) {
		*value = '\0';
		return false;
	}
	bool drops_last = (size_t)length == size || value[length - 1] == '\n';
	value[length - drops_last] = '\0';
	return true;
}

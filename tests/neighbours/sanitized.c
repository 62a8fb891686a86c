/* Does once each of the things that both the sanitizers and the shim intercept. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static void *allocate(void *unused)
{
	void *volatile block = malloc(100);
	free(block);
	return unused;
}

int main(void)
{
	pthread_t thread;
	pthread_create(&thread, NULL, allocate, NULL);
	pthread_join(thread, NULL);
	dlclose(dlopen("libresolv.so.2", RTLD_NOW));
	munmap(mmap(NULL, 1 << 20, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1 << 20);
	if (fork() == 0) {
		allocate(NULL);
		exit(0);
	}
	int status = -1;
	wait(&status);
	puts(getenv("SETTING"));
	return status != 0;
}

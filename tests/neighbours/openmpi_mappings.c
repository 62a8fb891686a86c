/* Maps 8 MiB eleven times while Open MPI's memory hooks are installed, and keeps the last. */
#include <mpi.h>
#include <string.h>
#include <sys/mman.h>

enum {
	SIZE = 8 << 20
};

__attribute__((noinline)) static void *map_site(void)
{
	return memset(mmap(NULL, SIZE, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1, 1);
}

int main(int argc, char **argv)
{
	MPI_Init(&argc, &argv);
	for (int i = 0; i < 10; i++)
		munmap(map_site(), SIZE);
	map_site();
	MPI_Finalize();
}

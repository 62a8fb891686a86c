/*
 * A malloc in the same file as its callers, which make 1,000 calls of 24 bytes. GCC then keeps
 * their values in registers that any other call would change, and leaves the stack unaligned. With
 * -DINLINE, it copies malloc into them.
 */
#include <stdio.h>
#include <stdlib.h>

#ifdef INLINE
#define MAYBE_INLINE inline __attribute__((always_inline))
#else
#define MAYBE_INLINE __attribute__((noinline))
#endif

static _Alignas(16) char arena[1 << 20];
static size_t used, releases;

extern MAYBE_INLINE void *malloc(size_t size)
{
	size = (size + 15) & -16;
	if (size > sizeof(arena) - used)
		return NULL;
	used += size;
	return arena + used - size;
}

__attribute__((noinline)) void free(void *block)
{
	releases += block != NULL;
}

void *calloc(size_t count, size_t size)
{
	return malloc(count * size);
}

struct weighted_node {
	struct weighted_node *next;
	double weight;
	long number;
};

__attribute__((noinline)) struct weighted_node *marked_site(long count, double weight)
{
	struct weighted_node *head = NULL;
	for (long i = 0; i < count; i++) {
		struct weighted_node *node = malloc(sizeof(*node));
		*node = (struct weighted_node){ head, weight *= 1.001, i };
		head = node;
	}
	return head;
}

static __attribute__((noinline)) double add_up(struct weighted_node *node)
{
	double sum = 0;
	for (struct weighted_node *next; node; node = next) {
		next = node->next;
		sum += node->weight + (double)node->number;
		free(node);
	}
	return sum;
}

int main(int argc, char **argv)
{
	(void)argv;
	printf("%f\n", add_up(marked_site(1000L * argc, 1.5)));
	return 0;
}

/*
 * Linked with jemalloc, which stops its background thread while it holds a lock that malloc needs.
 */
#include <jemalloc/jemalloc.h>
#include <stdbool.h>

#include "tests/lib/check.h"

int main(void)
{
	for (int i = 0; i < 20; i++) {
		bool is_on = i % 2 == 0;
		CHECK(!mallctl("background_thread", NULL, NULL, &is_on, sizeof(is_on)));
	}
	return 0;
}

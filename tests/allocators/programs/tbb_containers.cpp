/* Fills a container of TBB's, whose memory libtbb takes from libtbbmalloc by dlopen and dlsym. */
#include <tbb/concurrent_vector.h>

#include "tests/lib/check.h"

extern "C" NOINLINE void plugin_work()
{
	tbb::concurrent_vector<long> numbers;
	for (long i = 0; i < 1 << 20; i++)
		numbers.push_back(i);
}

#ifndef NO_MAIN
int main()
{
	plugin_work();
}
#endif

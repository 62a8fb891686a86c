// Leaks through many kinds of frames, each with a size of its own, for Valgrind to write rules for.
#include <cstdlib>
#include <cstring>
#include <map>
#include <string>
#include <vector>

#define SEPARATE __attribute__((noinline))

static void *volatile sink;

namespace shop
{
struct Trolley {
	SEPARATE Trolley()
	{
		sink = new char[1001];
	}
	template <class Item> SEPARATE void add(Item) const
	{
		sink = calloc(1, 2002);
	}
};
} // namespace shop

static inline __attribute__((always_inline)) void inlined()
{
	sink = malloc(3003);
}

SEPARATE static void resize(void *block)
{
	sink = realloc(block, 4004);
}

extern "C" SEPARATE void align_and_copy(const char *text)
{
	void *block = nullptr;
	if (posix_memalign(&block, 64, 5005) == 0)
		sink = block;
	sink = strdup(text);
}

SEPARATE void fill_containers()
{
	auto *table = new std::map<int, std::vector<std::string>>;
	(*table)[1].push_back("y" + std::string(6006, 'x'));
	sink = table;
}

int main(int, char **argv)
{
	resize(sink);
	shop::Trolley().add(1.5);
	inlined();
	align_and_copy(argv[0]);
	fill_containers();
	sink = nullptr;
}

// One allocation below an inlined function and a method. The comments number its frames.
#include <cstdlib>

namespace store
{
static inline __attribute__((always_inline)) void *grow(std::size_t size)
{
	return std::malloc(size); // 1st
}

struct Shelf {
	void *volatile block;
	void fill(std::size_t size);
};

__attribute__((noinline, noclone)) void Shelf::fill(std::size_t size)
{
	block = grow(size); // 2nd
}
} // namespace store

int main()
{
	store::Shelf shelf{};
	shelf.fill(4099); // 3rd
	std::free(shelf.block);
}

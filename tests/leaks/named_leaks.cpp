// Leaks one block in each of many ways. Each size is a different power of two, so that a sum tells
// which blocks are in it.
#include <cstdlib>
#include <cstring>
#include <new>
#include <string>
#include <sys/mman.h>
#include <vector>

#define SITE __attribute__((noinline))

static void *volatile sink;
static const char *volatile text = "fifteen letters";

static inline __attribute__((always_inline)) void lose(void *block)
{
	sink = block;
	sink = nullptr;
}

extern "C" SITE void plain_site()
{
	lose(malloc(1));
}

extern "C" SITE void zeroed_site()
{
	lose(calloc(1, 2));
}

extern "C" SITE void resized_site()
{
	lose(realloc(sink, 4));
}

inline __attribute__((always_inline)) void inlined_part()
{
	lose(malloc(8));
}

SITE void host_of_part()
{
	inlined_part();
}

SITE void copying_site()
{
	lose(strdup(text));
}

namespace app
{
struct Cache {
	SITE void fill(int, const char *) const
	{
		lose(operator new(32));
	}
};

template <typename T> SITE void keep(const T &)
{
	lose(new char[64]);
}
} // namespace app

SITE void nothrow_site()
{
	lose(operator new(128, std::nothrow));
}

static SITE void hidden_helper(volatile int)
{
	lose(malloc(256));
}

extern "C" SITE void eve_and_eve()
{
	lose(malloc(512));
}

static SITE void generated_site()
{
	// push %rbp; mov %rsp,%rbp; call *%rdi; pop %rbp; ret
	const unsigned char code[] = { 0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3 };
	void *page = mmap(nullptr, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	memcpy(page, code, sizeof(code));
	reinterpret_cast<void (*)(void (*)())>(page)([] { lose(malloc(1024)); });
}

int main()
{
	plain_site();
	zeroed_site();
	resized_site();
	host_of_part();
	copying_site();
	app::Cache().fill(0, text);
	app::keep(std::vector<std::vector<int>>());
	nothrow_site();
	hidden_helper(0);
	eve_and_eve();
	generated_site();
}

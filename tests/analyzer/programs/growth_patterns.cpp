// usage: growth_patterns PATTERN SEED [ROUNDS [IDLE-ROUNDS]]
// Works for that many rounds of 10 ms, and then sleeps. The seed chooses the sizes. Each pattern
// allocates in the function that has its name, and frees what it can at exit.
#include <cstdlib>
#include <cstring>
#include <list>
#include <map>
#include <random>
#include <string>
#include <unistd.h>
#include <unordered_map>
#include <vector>

#define NOINLINE __attribute__((noinline))

static std::mt19937 generator;
static int rounds;
static int per_round;
static void *volatile escaped;

static size_t between(size_t least, size_t most)
{
	return least + generator() % (most - least + 1);
}

static NOINLINE void doubling_vector(int)
{
	static std::vector<long> history;
	for (int i = 0; i < 10 * per_round; i++)
		history.push_back(i);
}

static NOINLINE void hash_table(int round)
{
	static std::unordered_map<int, int> table;
	for (int i = 0; i < per_round; i++)
		table[round * per_round + i] = i;
}

static NOINLINE void steady_churn(int)
{
	static std::vector<void *> slots(between(50, 5000));
	for (int i = 0; i < 5 * per_round; i++) {
		void *&slot = slots[between(0, slots.size() - 1)];
		free(slot);
		slot = malloc(between(16, 4000));
	}
}

static NOINLINE void slow_leak(int round)
{
	static const int interval = (int)between(1, 5);
	steady_churn(round);
	if (round % interval == 0)
		escaped = malloc(between(16, 200));
}

// One block in a few hundred is lost, at the line that makes all of them.
static NOINLINE void leak_in_churn(int)
{
	static std::vector<void *> slots(between(5, 50));
	for (int i = 0; i < 5 * per_round; i++) {
		void *&slot = slots[between(0, slots.size() - 1)];
		if (between(0, 300))
			free(slot);
		slot = malloc(between(16, 400));
	}
}

static NOINLINE void *new_message()
{
	return escaped = malloc(between(16, 4000));
}

// The leak shares its site with a churn whose noise is larger.
static NOINLINE void leak_by_one_caller(int round)
{
	static std::vector<void *> slots;
	for (void *message : slots)
		free(message);
	slots.resize(between(1, per_round));
	for (void *&slot : slots)
		slot = new_message();
	if (round % 2)
		escaped = new_message();
}

// It is full after a tenth to two thirds of the run, and then drops its oldest entries.
static NOINLINE void bounded_cache(int round)
{
	static const size_t limit = (size_t)per_round * rounds * between(10, 66) / 100;
	static std::unordered_map<size_t, std::string> cache;
	for (int i = 0; i < per_round; i++) {
		size_t key = (size_t)round * per_round + i;
		if (key >= limit)
			cache.erase(key - limit);
		cache[key] = std::string(between(20, 300), 'x');
	}
}

// It drops nothing, but there are only so many keys.
static NOINLINE void memo_table(int)
{
	static const size_t keys = (size_t)per_round * rounds / between(5, 20);
	static std::map<size_t, int> memo;
	for (int i = 0; i < per_round; i++)
		memo[between(0, keys)] = i;
}

// Collects blocks for a few rounds, and then frees them all.
static NOINLINE void batches(int round)
{
	static const int period = (int)between(2, 20);
	static std::list<long> batch;
	if (round % period == 0)
		batch.clear();
	batch.resize(batch.size() + between(1, per_round));
}

static NOINLINE void start_up(int round)
{
	static const int length = rounds * (int)between(2, 15) / 100;
	static std::list<long> settings;
	if (round <= length)
		settings.resize(settings.size() + per_round);
	else
		steady_churn(round);
}

int main(int argc, char **argv)
{
#define PATTERN(name)       \
	{                   \
#name, name \
	}
	static const struct {
		const char *name;
		void (*work)(int round);
	} patterns[] = { PATTERN(doubling_vector),   PATTERN(hash_table),    PATTERN(steady_churn),
			 PATTERN(slow_leak),	     PATTERN(leak_in_churn), PATTERN(bounded_cache),
			 PATTERN(memo_table),	     PATTERN(batches),	     PATTERN(start_up),
			 PATTERN(leak_by_one_caller) };
	if (argc < 3)
		return 2;
	generator.seed(atoi(argv[2]));
	per_round = (int)between(100, 1000);
	rounds = argc > 3 ? atoi(argv[3]) : 100;
	for (int round = 0; round < rounds; round++, usleep(10000))
		for (const auto &pattern : patterns)
			if (!strcmp(argv[1], pattern.name) || !strcmp(argv[1], "all"))
				pattern.work(round);
	usleep(argc > 4 ? 10000 * atoi(argv[4]) : 0);
}

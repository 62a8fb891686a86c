#include "preload/shim/leaks/getter.h"

#include <string.h>
#include <sys/mman.h>

enum {
	LONGEST_GETTER = 24
};

struct returned_address {
	uintptr_t address; /* 0 if the code is not understood. */
	bool is_indirect;  /* The function returns the word at that address. */
};

#if defined(__x86_64__)
#define SKIP(at, bytes) \
	(memcmp(at, bytes, sizeof(bytes) - 1) == 0 ? (at) += sizeof(bytes) - 1, true : false)

static struct returned_address decode(const uint8_t *at, uintptr_t shift)
{
	struct returned_address result = { 0 };
	int32_t operand;
	(void)SKIP(at, "\xf3\x0f\x1e\xfa");	       /* endbr64 */
	bool has_frame = SKIP(at, "\x55\x48\x89\xe5"); /* push %rbp; mov %rsp,%rbp */
	/* lea, or mov, offset(%rip),%rax */
	if (SKIP(at, "\x48\x8d\x05") || (result.is_indirect = SKIP(at, "\x48\x8b\x05"))) {
		memcpy(&operand, at, sizeof(operand));
		at += sizeof(operand);
		result.address = (uintptr_t)at + shift + (uintptr_t)(intptr_t)operand;
	} else if (SKIP(at, "\xb8") || SKIP(at, "\x48\xc7\xc0")) { /* mov $address,%eax */
		memcpy(&result.address, at, sizeof(operand));
		at += sizeof(operand);
	} else if (SKIP(at, "\x48\xb8")) { /* movabs $address,%rax */
		memcpy(&result.address, at, sizeof(result.address));
		at += sizeof(result.address);
	}
	bool returns = has_frame ? SKIP(at, "\x5d\xc3") : SKIP(at, "\xc3"); /* pop %rbp; ret */
	return returns ? result : (struct returned_address){ 0 };
}
#elif defined(__aarch64__)
static struct returned_address decode(const uint8_t *code, uintptr_t shift)
{
	const uint32_t *at = (const void *)code;
	at += *at == 0xd503245f; /* bti c */
	/* adrp x0, page; add x0, x0, offset; ret */
	if ((at[0] & 0x9f00001f) != 0x90000000 || (at[1] & 0xffc003ff) != 0x91000000 ||
	    at[2] != 0xd65f03c0)
		return (struct returned_address){ 0 };
	intptr_t pages = (int32_t)(at[0] << 8) >> 13 << 2 | (at[0] >> 29 & 3);
	uintptr_t page = (((uintptr_t)at + shift) & ~(uintptr_t)0xfff) + (uintptr_t)(pages * 4096);
	return (struct returned_address){ page + (at[1] >> 10 & 0xfff), false };
}
#else
static struct returned_address decode(const uint8_t *code, uintptr_t shift)
{
	(void)code, (void)shift;
	return (struct returned_address){ 0 };
}
#endif

/* How many bytes of the module can be read from address on. */
static size_t room_at(const struct dl_phdr_info *module, uintptr_t address)
{
	struct ht_segment segment = ht_segment_holding(module, (const void *)address, 1, PF_R);
	return segment.type == PT_NULL ? 0 : segment.start + segment.size - address;
}

struct ht_getter ht_read_getter(const struct dl_phdr_info *module, const void *function)
{
	/* A copy, since the function may be the last thing in its segment. */
	_Alignas(uint32_t) uint8_t code[LONGEST_GETTER] = { 0 };
	size_t size = room_at(module, (uintptr_t)function);
	memcpy(code, function, size < sizeof(code) ? size : sizeof(code));
	struct returned_address result = decode(code, (uintptr_t)function - (uintptr_t)code);

	uintptr_t address = result.address;
	int protection = ht_protection_at(module, address);
	if (result.is_indirect && room_at(module, address) >= sizeof(address))
		memcpy(&address, (const void *)result.address, sizeof(address));
	else if (result.is_indirect)
		address = 0;
	size_t room = address ? room_at(module, address) : 0;
	size_t length = room ? strnlen((const char *)address, room) : 0;
	if (length == room)
		return (struct ht_getter){ 0 };
	protection |= ht_protection_at(module, address);
	return (struct ht_getter){ (const char *)address, length, !(protection & PROT_WRITE) };
}

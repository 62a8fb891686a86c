/*
 * Two ways to wait with marks in the registers that calls destroy, in the flags and in any red
 * zone. Each returns whether the marks are still there.
 */
#pragma once

#include <errno.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <time.h>

#ifdef __x86_64__
#define SPIN "2: cmpl $0, (%[word])\n je 2b\n"
#define SLEEP                                                                      \
	"mov %[word], %%rdi\n xor %%esi, %%esi\n mov %[number], %%eax\n syscall\n" \
	"add %[eintr], %%rax\n mov %%rax, %[wrong]\n"
#define WITH_MARKS(wait)                                                                   \
	"mov $0x12345678, %%r10\n mov %%r10, -120(%%rsp)\n movq %%r10, %%xmm0\n"           \
	"test %[wide], %[wide]\n jz 1f\n vinsertf128 $1, %%xmm0, %%ymm0, %%ymm0\n"         \
	"1: std\n" wait "mov -120(%%rsp), %%r11\n xor %%r10, %%r11\n or %%r11, %[wrong]\n" \
	"pushf\n pop %%r11\n cld\n not %%r11\n and $0x400, %%r11\n or %%r11, %[wrong]\n"   \
	"test %[wide], %[wide]\n jz 3f\n vextractf128 $1, %%ymm0, %%xmm0\n vzeroupper\n"   \
	"3: movq %%xmm0, %%r11\n xor $0x12345678, %%r11\n or %%r11, %[wrong]\n"
#define DESTROYED "rax", "rcx", "rdi", "rsi", "r10", "r11", "xmm0"
#define HAS_WIDE_VECTORS __builtin_cpu_supports("avx")
#define CALLS_KEEP_WIDE_VECTORS true
#else
#define SPIN "2: ldr w0, [%[word]]\n cbz w0, 2b\n"
#define SLEEP                                                       \
	"mov x0, %[word]\n mov x1, 0\n mov x8, %[number]\n svc 0\n" \
	"add %[wrong], x0, %[eintr]\n"
#define EACH ".irp n, 2, 3, 4, 5, 6, 7, 9, 10, 15, 16, 17, 30\n"
#define COUNT_IF(condition) "cinc %[wrong], %[wrong], " condition "\n"
#define WITH_MARKS(wait)                                                                         \
	".arch_extension sve\n" EACH "mov x\\n, 100 + \\n\n dup v\\n\\().2d, x\\n\n .endr\n"     \
	"cbz %[wide], 1f\n index z0.d, 1, 1\n ptrue p1.d\n"                                      \
	"1: mov x0, 0x90000000\n msr nzcv, x0\n mov x0, 1 << 22\n msr fpcr, x0\n" wait           \
	"mrs x0, nzcv\n lsr x0, x0, 28\n cmp x0, 9\n" COUNT_IF(                                  \
		"ne") "mrs x0, fpcr\n msr fpcr, xzr\n cmp x0, 1 << 22\n" COUNT_IF("ne") EACH     \
		"mov x0, v\\n\\().d[1]\n cmp x\\n, 100 + \\n\n ccmp x0, x\\n, 0, eq\n" COUNT_IF( \
			"ne") ".endr\n"                                                          \
			      "cbz %[wide], 3f\n lastb x0, p1, z0.d\n cntd x1\n cmp x0, "        \
			      "x1\n" COUNT_IF("ne") "3:\n"
#define DESTROYED                                                                                  \
	"x0", "x1", "x2", "x3", "x4", "x5", "x6", "x7", "x8", "x9", "x10", "x15", "x16", "x17",    \
		"x30", "v0", "v2", "v3", "v4", "v5", "v6", "v7", "v9", "v10", "v15", "v16", "v17", \
		"v30"
#define HAS_WIDE_VECTORS (getauxval(AT_HWCAP) & HWCAP_SVE)
#define CALLS_KEEP_WIDE_VECTORS false
#endif

static inline bool spin_with_marks(const volatile sig_atomic_t *is_woken)
{
	long wrong = 0, is_wide = HAS_WIDE_VECTORS;
	__asm__ volatile(WITH_MARKS(SPIN)
			 : [wrong] "+&r"(wrong)
			 : [word] "r"(is_woken), [wide] "r"(is_wide)
			 : DESTROYED, "cc", "memory");
	return !wrong;
}

/* A signal handler must end the sleep. */
static inline bool sleep_with_marks(const struct timespec *duration)
{
	long wrong = 0, is_wide = CALLS_KEEP_WIDE_VECTORS && HAS_WIDE_VECTORS;
	__asm__ volatile(WITH_MARKS(SLEEP)
			 : [wrong] "+&r"(wrong)
			 : [word] "r"(duration), [wide] "r"(is_wide), [number] "i"(SYS_nanosleep),
			   [eintr] "i"(EINTR)
			 : DESTROYED, "cc", "memory");
	return !wrong;
}

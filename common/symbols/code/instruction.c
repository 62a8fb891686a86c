#include "common/symbols/code/instruction.h"

uint64_t ht_skip_landing_pad(const struct ht_binary *binary, uint64_t address)
{
	static const uint8_t code[] = { 0xf3, 0x0f, 0x1e, 0xfa };
	struct ht_bytes start = ht_bytes_slice(ht_binary_at(binary, address), 0, sizeof(code));
	return ht_bytes_equal(start, (struct ht_bytes){ code, sizeof(code) })
		       ? address + sizeof(code)
		       : address;
}

#ifdef HAVE_ZYDIS

#include <Zydis/Zydis.h>
#include <limits.h>

#define RIP_RELATIVE_RM 5
#define ADDRESS_BITS 32
#define FS_PREFIX 0x64
#define CANARY_OFFSET 0x28

/* The minimal mode is faster, but gives no operands, so they are read from the raw fields. */
static const ZydisDecoder *minimal_decoder(void)
{
	static _Thread_local ZydisDecoder decoder;
	static _Thread_local bool is_ready;
	if (!is_ready) {
		ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
		ZydisDecoderEnableMode(&decoder, ZYDIS_DECODER_MODE_MINIMAL, ZYAN_TRUE);
		is_ready = true;
	}
	return &decoder;
}

static enum ht_flow_kind flow_of(const ZydisDecodedInstruction *decoded)
{
	switch (decoded->mnemonic) {
	case ZYDIS_MNEMONIC_CALL:
		return HT_FLOW_CALL;
	case ZYDIS_MNEMONIC_JMP:
		return HT_FLOW_JUMP;
	case ZYDIS_MNEMONIC_RET:
		return HT_FLOW_RETURN;
	case ZYDIS_MNEMONIC_UD2:
	case ZYDIS_MNEMONIC_INT3:
	case ZYDIS_MNEMONIC_HLT:
		return HT_FLOW_TRAP;
	default:
		return decoded->raw.imm[0].is_relative ? HT_FLOW_BRANCH : HT_FLOW_NEXT;
	}
}

bool ht_instruction_decode(const struct ht_binary *binary, uint64_t address,
			   struct ht_instruction *ret)
{
	struct ht_bytes code = ht_binary_at(binary, address);
	ZydisDecodedInstruction decoded;
	if (!code.size || ZYAN_FAILED(ZydisDecoderDecodeInstruction(
				  minimal_decoder(), NULL, code.data, code.size, &decoded)))
		return false;
	uint64_t next = address + decoded.length;
	*ret = (struct ht_instruction){ .length = decoded.length,
					.flow = flow_of(&decoded),
					.is_padding = decoded.mnemonic == ZYDIS_MNEMONIC_NOP ||
						      decoded.mnemonic == ZYDIS_MNEMONIC_INT3 };
	if (decoded.encoding == ZYDIS_INSTRUCTION_ENCODING_VEX)
		ret->vector_bytes = 32;
	if (decoded.encoding == ZYDIS_INSTRUCTION_ENCODING_EVEX)
		ret->vector_bytes = 64;
	for (size_t i = 0; i < decoded.raw.prefix_count; i++)
		ret->is_thread_local |= decoded.raw.prefixes[i].value == FS_PREFIX &&
					decoded.raw.disp.value != CANARY_OFFSET;
	if (decoded.raw.imm[0].is_relative) {
		ret->target = next + decoded.raw.imm[0].value.u;
		ret->displacement_offset = decoded.raw.imm[0].offset;
		ret->displacement_size = decoded.raw.imm[0].size / CHAR_BIT;
	} else if (decoded.raw.modrm.mod == 0 && decoded.raw.modrm.rm == RIP_RELATIVE_RM &&
		   decoded.raw.disp.size) {
		ret->data = next + (uint64_t)decoded.raw.disp.value;
		ret->displacement_offset = decoded.raw.disp.offset;
		ret->displacement_size = decoded.raw.disp.size / CHAR_BIT;
	} else if (binary->is_fixed && decoded.raw.disp.size == ADDRESS_BITS) {
		ret->absolute = (uint64_t)decoded.raw.disp.value;
	} else if (binary->is_fixed && decoded.raw.imm[0].size == ADDRESS_BITS) {
		ret->absolute = decoded.raw.imm[0].value.u;
	}
	return true;
}

#else

bool ht_instruction_decode(const struct ht_binary *binary, uint64_t address,
			   struct ht_instruction *ret)
{
	(void)binary, (void)address, (void)ret;
	return false;
}

#endif

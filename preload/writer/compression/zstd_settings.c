#include "preload/writer/compression/zstd_settings.h"

void ht_zstd_set_pace(ZSTD_CCtx *context, enum ht_pace pace)
{
	static const int levels[] = {
		[HT_PACE_FAST] = -128, [HT_PACE_NORMAL] = 1, [HT_PACE_THOROUGH] = 3
	};
	int level = levels[pace];
	/* A negative level would hardly compress, unless entropy coding is switched back on. */
	if (ZSTD_isError(ZSTD_CCtx_setParameter(context, ZSTD_c_literalCompressionMode, 1)) &&
	    level < 0)
		level = 1;
	ZSTD_CCtx_setParameter(context, ZSTD_c_compressionLevel, level);
	ZSTD_CCtx_setParameter(context, ZSTD_c_checksumFlag, 1);
}

struct ht_error *ht_zstd_error(size_t result)
{
	return ZSTD_isError(result)
		       ? ht_error_create("cannot compress: %s", ZSTD_getErrorName(result))
		       : NULL;
}

#include "base/compression.h"

#include <zstd.h>

#include <algorithm>
#include <memory>

namespace fleetprof {

std::string CompressRecords(std::string_view bytes, std::string_view base) {
  thread_local const std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context(ZSTD_createCCtx(), &ZSTD_freeCCtx);
  std::string packed(ZSTD_compressBound(bytes.size()), '\0');
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_compressionLevel, base.empty() ? 1 : 4);
  ZSTD_CCtx_refPrefix(context.get(), base.data(), base.size());
  const size_t size = ZSTD_compress2(context.get(), packed.data(), packed.size(), bytes.data(), bytes.size());
  FP_CHECK(ZSTD_isError(size) == 0);
  packed.resize(size);
  return packed;
}

absl::StatusOr<std::string> DecompressRecords(std::string_view packed, size_t max_bytes, std::string_view base) {
  const std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context(ZSTD_createDCtx(), &ZSTD_freeDCtx);
  // A frame may ask for a window of 128 MiB by default.
  ZSTD_DCtx_setParameter(context.get(), ZSTD_d_windowLogMax, 24);
  ZSTD_DCtx_refPrefix(context.get(), base.data(), base.size());
  // Only a hint: it may be absent, and there may be more frames.
  const uint64_t stated = ZSTD_getFrameContentSize(packed.data(), packed.size());
  std::string bytes((stated <= max_bytes ? stated : std::min(packed.size(), max_bytes)) + 1, '\0');
  ZSTD_inBuffer in{packed.data(), packed.size(), 0};
  for (size_t size = 0;;) {
    ZSTD_outBuffer out{bytes.data(), bytes.size(), size};
    const size_t wanted = ZSTD_decompressStream(context.get(), &out, &in);
    if (ZSTD_isError(wanted) != 0) return Error(Code::kInvalidArgument, "not zstd: {}", ZSTD_getErrorName(wanted));
    size = out.pos;
    if (size > max_bytes) return Error(Code::kResourceExhausted, "it unpacks to over {} bytes", max_bytes);
    if (in.pos == in.size && wanted == 0) {
      bytes.resize(size);
      return bytes;
    }
    if (size == bytes.size()) {
      bytes.resize(std::min(2 * size, max_bytes + 1));
    } else if (in.pos == in.size) {
      return absl::InvalidArgumentError("the zstd data is cut short");
    }
  }
}

}  // namespace fleetprof

#include "store/codec/bytes.h"

#include <zstd.h>

#include <memory>

#include "base/status.h"

namespace fleetprof {
namespace {

constexpr int kZstdLevel = 1;
// Below this, a zstd frame's header eats the gain.
constexpr size_t kSmallestPacked = 32;

}  // namespace

void PutPacked(std::string_view bytes, std::string& out) {
  thread_local const std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context(ZSTD_createCCtx(), &ZSTD_freeCCtx);
  if (bytes.size() >= kSmallestPacked) {
    const size_t capacity = ZSTD_compressBound(bytes.size());
    const auto packed = std::make_unique_for_overwrite<char[]>(capacity);
    const size_t size =
        ZSTD_compressCCtx(context.get(), packed.get(), capacity, bytes.data(), bytes.size(), kZstdLevel);
    FP_CHECK(ZSTD_isError(size) == 0);
    if (size < bytes.size()) {
      PutVarint(size, out);
      out.append(packed.get(), size);
      return;
    }
  }
  PutVarint(bytes.size(), out);
  out += bytes;
}

void ByteReader::Packed(size_t size, std::string& out) {
  thread_local const std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context(ZSTD_createDCtx(), &ZSTD_freeDCtx);
  out.resize(size);
  const uint64_t packed_size = Varint();
  if (!ok_ || packed_size > rest_.size()) return Fail();
  if (packed_size == size) {
    rest_.copy(out.data(), size);
  } else if (ZSTD_decompressDCtx(context.get(), out.data(), out.size(), rest_.data(), packed_size) != size) {
    Fail();
  }
  rest_.remove_prefix(packed_size);
}

}  // namespace fleetprof

#include "ingest/capture/unpack.h"

#include <archive.h>
#include <archive_entry.h>
#include <iconv.h>
#include <zstd.h>
#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>
#include <filesystem>

namespace fleetprof {
namespace {

constexpr int kMaxNesting = 4;
// Captures shrink by 5 to 30. The allowance is for zero tails, which shrink to nothing.
constexpr uint64_t kMaxRatio = 200;
constexpr uint64_t kRatioAllowanceBytes = uint64_t{256} << 20;

// Holds the packed input. `file` is the outermost one, against which the ratio is measured.
class Unpacker : public ByteSource {
 public:
  Unpacker(std::unique_ptr<Lookahead> input, const Lookahead& file) : input_(std::move(input)), file_(file) {}

  absl::StatusOr<size_t> Read(std::span<char> buffer) final {
    FP_RETURN_IF_ERROR(failure_);
    size_t size = 0;
    // Bytes that came before a failure are good, so the failure waits for the next read.
    while (size == 0 && !ended_ && failure_.ok()) size = Step(buffer);
    if (ended_ || !failure_.ok()) failure_ = input_->status().ok() ? failure_ : input_->status();
    if (size == 0) FP_RETURN_IF_ERROR(failure_);
    unpacked_ += size;
    if (IsPackedTooWell(unpacked_, file_.position())) {
      return Error(Code::kResourceExhausted, "it unpacks to over {} times its size, which no capture does", kMaxRatio);
    }
    return size;
  }

 protected:
  // Unpacks some bytes, perhaps none, or calls End.
  virtual size_t Step(std::span<char> buffer) = 0;

  size_t End(absl::Status status = {}) {
    ended_ = true;
    failure_ = std::move(status);
    return 0;
  }
  Lookahead& input() { return *input_; }

 private:
  const std::unique_ptr<Lookahead> input_;
  const Lookahead& file_;
  uint64_t unpacked_ = 0;
  bool ended_ = false;
  absl::Status failure_;
};

class Inflater final : public Unpacker {
 public:
  Inflater(std::unique_ptr<Lookahead> packed, const Lookahead& file) : Unpacker(std::move(packed), file) {
    constexpr int kGzipOrZlib = MAX_WBITS + 32;
    FP_CHECK(inflateInit2(&stream_, kGzipOrZlib) == Z_OK);
  }
  ~Inflater() override { inflateEnd(&stream_); }

 private:
  size_t Step(std::span<char> buffer) override {
    const std::string_view packed = input().PeekSome();
    if (between_members_) {
      if (packed.empty()) return End();
      // gzip allows zeros as padding.
      if (!input().Take(std::min(packed.find_first_not_of('\0'), packed.size())).empty()) return 0;
      inflateReset(&stream_);
    }
    stream_.next_in = reinterpret_cast<const Bytef*>(packed.data());
    stream_.avail_in = packed.size();
    stream_.next_out = reinterpret_cast<Bytef*>(buffer.data());
    stream_.avail_out = buffer.size();
    const int result = inflate(&stream_, Z_NO_FLUSH);
    input().Take(packed.size() - stream_.avail_in);
    between_members_ = result == Z_STREAM_END;
    if (result == Z_BUF_ERROR) {
      End(absl::DataLossError("the compressed data is cut short"));
    } else if (result != Z_OK && result != Z_STREAM_END) {
      End(Error(Code::kDataLoss, "the compressed data is damaged: {}",
                stream_.msg != nullptr ? stream_.msg : zError(result)));
    }
    return buffer.size() - stream_.avail_out;
  }

  z_stream stream_{};
  bool between_members_ = false;
};

class ZstdUnpacker final : public Unpacker {
 public:
  using Unpacker::Unpacker;

 private:
  size_t Step(std::span<char> buffer) override {
    const std::string_view packed = input().PeekSome();
    if (packed.empty() && between_frames_) return End();
    ZSTD_inBuffer in{packed.data(), packed.size(), 0};
    ZSTD_outBuffer out{buffer.data(), buffer.size(), 0};
    const size_t result = ZSTD_decompressStream(context_.get(), &out, &in);
    input().Take(in.pos);
    between_frames_ = result == 0;
    if (ZSTD_isError(result) != 0)
      return End(Error(Code::kDataLoss, "the compressed data is damaged: {}", ZSTD_getErrorName(result)));
    if (packed.empty() && out.pos == 0 && !between_frames_)
      return End(absl::DataLossError("the compressed data is cut short"));
    return out.pos;
  }

  const std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context_{ZSTD_createDCtx(), &ZSTD_freeDCtx};
  bool between_frames_ = false;
};

class ZipUnpacker final : public Unpacker {
 public:
  ZipUnpacker(std::unique_ptr<Lookahead> packed, const Lookahead& file) : Unpacker(std::move(packed), file) {
    archive_read_support_format_zip_streamable(zip_.get());
    archive_read_open(zip_.get(), &input(), nullptr, &Supply, nullptr);
    if (!NextFile())
      End(archive_errno(zip_.get()) != 0 ? Damaged() : absl::InvalidArgumentError("the zip archive holds no file"));
  }

 private:
  static la_ssize_t Supply(archive* /*zip*/, void* lookahead, const void** data) {
    auto& packed = *static_cast<Lookahead*>(lookahead);
    const std::string_view bytes = packed.Take(packed.PeekSome().size());
    *data = bytes.data();
    return static_cast<la_ssize_t>(bytes.size());
  }

  // Passes over folders, and what macOS adds to an archive.
  bool NextFile() {
    for (archive_entry* entry = nullptr;;) {
      const int result = archive_read_next_header(zip_.get(), &entry);
      if (result != ARCHIVE_OK && result != ARCHIVE_WARN) return false;
      const char* path = archive_entry_pathname(entry);
      const bool hidden = path != nullptr && std::filesystem::path(path).filename().string().starts_with('.');
      if (archive_entry_filetype(entry) == AE_IFREG && !hidden) return true;
    }
  }

  absl::Status Damaged() const {
    const char* error = archive_error_string(zip_.get());
    return Error(Code::kDataLoss, "the zip archive cannot be read: {}", error != nullptr ? error : "it is cut short");
  }

  size_t Step(std::span<char> buffer) override {
    // Block by block, since archive_read_data drops what it has gathered when it meets an error.
    if (block_.empty()) {
      const void* data = nullptr;
      size_t size = 0;
      la_int64_t offset = 0;
      const int result = archive_read_data_block(zip_.get(), &data, &size, &offset);
      if (result == ARCHIVE_EOF) {
        return End(NextFile() ? absl::FailedPreconditionError(
                                    "the zip archive holds several files; unpack it, and name the folder")
                              : absl::OkStatus());
      }
      if (result != ARCHIVE_OK) return End(Damaged());
      block_ = {static_cast<const char*>(data), size};
    }
    const size_t size = block_.copy(buffer.data(), buffer.size());
    block_.remove_prefix(size);
    return size;
  }

  const std::unique_ptr<archive, decltype(&archive_read_free)> zip_{archive_read_new(), &archive_read_free};
  std::string_view block_;
};

// What Windows PowerShell writes when a command's output is redirected.
class Utf16Unpacker final : public Unpacker {
 public:
  using Unpacker::Unpacker;
  ~Utf16Unpacker() override { iconv_close(converter_); }

 private:
  size_t Step(std::span<char> buffer) override {
    constexpr size_t kLongestCharacter = 4;
    if (input().Peek(kLongestCharacter).empty()) return End();
    const std::string_view packed = input().Buffered();
    char* in = const_cast<char*>(packed.data());
    size_t in_left = packed.size();
    char* out = buffer.data();
    size_t out_left = buffer.size();
    iconv(converter_, &in, &in_left, &out, &out_left);
    if (in_left == packed.size()) return End(absl::DataLossError("the UTF-16 text is damaged"));
    input().Take(packed.size() - in_left);
    return buffer.size() - out_left;
  }

  iconv_t converter_ = iconv_open("UTF-8", "UTF-16");
};

// The two-byte header alone fits one text in a few hundred, so the stream must also begin to inflate.
bool IsZlib(Lookahead& input) {
  const std::string_view header = input.Peek(2);
  if (header.size() < 2) return false;
  const auto method = static_cast<uint8_t>(header[0]);
  if ((method & 0x8F) != Z_DEFLATED || ((method << 8) | static_cast<uint8_t>(header[1])) % 31 != 0) return false;
  const std::string_view start = input.Peek(512);
  std::string out(4096, '\0');
  z_stream stream{.next_in = reinterpret_cast<const Bytef*>(start.data()),
                  .avail_in = static_cast<uInt>(start.size()),
                  .next_out = reinterpret_cast<Bytef*>(out.data()),
                  .avail_out = static_cast<uInt>(out.size())};
  FP_CHECK(inflateInit(&stream) == Z_OK);
  const int result = inflate(&stream, Z_NO_FLUSH);
  inflateEnd(&stream);
  return result == Z_OK || result == Z_STREAM_END;
}

// `atrace -z` prints a line or two before its compressed trace.
void SkipAtracePreamble(Lookahead& input) {
  constexpr std::string_view kEnd = "TRACE:\n\x78\x9C";
  if (input.Peek(4) != "TRAC" && input.Peek(4) != "capt") return;
  if (const size_t end = input.Peek(64).find(kEnd); end != std::string_view::npos) input.Take(end + kEnd.size() - 2);
}

// Null, leaving `input` alone, if it is not packed.
std::unique_ptr<ByteSource> MakeUnpacker(std::unique_ptr<Lookahead>& input, const Lookahead& file) {
  SkipAtracePreamble(*input);
  const std::string start(input->Peek(4));
  if (start.starts_with("\x1F\x8B") || IsZlib(*input)) return std::make_unique<Inflater>(std::move(input), file);
  // The second is a skippable frame, with which pzstd starts.
  if (start == "\x28\xB5\x2F\xFD" || start == "\x50\x2A\x4D\x18")
    return std::make_unique<ZstdUnpacker>(std::move(input), file);
  if (start == "PK\x03\x04" || start == "PK\x05\x06") return std::make_unique<ZipUnpacker>(std::move(input), file);
  if (start.starts_with("\xFF\xFE") || start.starts_with("\xFE\xFF"))
    return std::make_unique<Utf16Unpacker>(std::move(input), file);
  return nullptr;
}

}  // namespace

bool IsPackedTooWell(uint64_t unpacked_bytes, uint64_t file_bytes) {
  return unpacked_bytes > kRatioAllowanceBytes + (kMaxRatio * file_bytes);
}

absl::StatusOr<std::unique_ptr<Lookahead>> Unpack(std::unique_ptr<ByteSource> source) {
  auto input = std::make_unique<Lookahead>(std::move(source));
  const Lookahead& file = *input;
  for (int depth = 0; depth <= kMaxNesting; ++depth) {
    std::unique_ptr<ByteSource> unpacker = MakeUnpacker(input, file);
    if (!unpacker) return input;
    input = std::make_unique<Lookahead>(std::move(unpacker));
  }
  return Error(Code::kResourceExhausted, "it is packed over {} times", kMaxNesting);
}

}  // namespace fleetprof

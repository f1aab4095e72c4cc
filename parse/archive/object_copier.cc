#include "parse/archive/object_copier.h"

#include "base/text.h"

namespace fleetprof {
namespace {

constexpr uint64_t kReadAheadBytes = uint64_t{8} << 20;

// Reads chunks in the order in which they lie, many with one request.
class ChunkStream {
 public:
  ChunkStream(Bucket& bucket, const std::string& object) : bucket_(bucket), object_(object) {}

  absl::StatusOr<std::string> Read(const pb::ChunkPlace& chunk) {
    if (chunk.offset() < start_ || chunk.offset() + chunk.bytes() > start_ + window_.size()) {
      FP_ASSIGN_OR_RETURN(window_, bucket_.Get(object_, chunk.offset(), std::max(chunk.bytes(), kReadAheadBytes)));
      start_ = chunk.offset();
    }
    std::string first = window_.substr(chunk.offset() - start_, chunk.bytes());
    if (FitsChecksum(first, chunk)) return first;
    // Only damage that is in the object may be carried over, since that is about to be deleted.
    FP_ASSIGN_OR_RETURN(std::string second, bucket_.Get(object_, chunk.offset(), chunk.bytes()));
    if (FitsChecksum(second, chunk) || (second == first && second.size() == chunk.bytes())) return second;
    const std::string url = Printable(bucket_.UrlOf(object_));
    return second == first ? Error(Code::kDataLoss, "the object {} is damaged: it is cut short", url)
                           : Error(Code::kUnavailable, "the object {} reads differently each time", url);
  }

 private:
  Bucket& bucket_;
  const std::string& object_;
  uint64_t start_ = 0;
  std::string window_;
};

}  // namespace

absl::Status CopyWhatIsWanted(Store& store, const Bucket::Object& object, const pb::ObjectIndex& index,
                              ObjectWriter& writer) {
  FP_ASSIGN_OR_RETURN(const BucketNotes::Unwanted unwanted, store.bucket_notes().UnwantedIn(object.name));
  for (const pb::DeletionEntry& deletion : index.deletions()) writer.Add(deletion);
  ChunkStream chunks(*store.bucket(), object.name);
  for (const pb::ObjectIndex::Part& part : index.parts()) {
    const std::string key = PartKey(part.info());
    if (!unwanted.part_keys.contains(key)) {
      FP_RETURN_IF_ERROR(writer.Copy(part, std::bind_front(&ChunkStream::Read, &chunks)));
      continue;
    }
    FP_ASSIGN_OR_RETURN(const auto deletions, store.catalog().DeletionsOf(SessionKey(part.info().session())));
    const auto cause = std::find_if(deletions.rbegin(), deletions.rend(), [&](const pb::DeletionEntry& deletion) {
      return !deletion.is_expiry() && std::ranges::count(deletion.parts(), key) != 0;
    });
    if (cause != deletions.rend()) writer.Add(*cause);
  }
  return absl::OkStatus();
}

}  // namespace fleetprof

#include "query/read/block_source.h"

#include <xxhash.h>

#include <map>

namespace fleetprof {
namespace {

absl::StatusOr<pb::Fetched> FetchOneFrom(BlockSource& source, pb::Want want) {
  pb::FetchRequest request;
  *request.add_wants() = std::move(want);
  FP_ASSIGN_OR_RETURN(pb::FetchReply reply, source.Fetch(request));
  if (reply.fetched().empty()) return absl::UnavailableError("its answer is malformed");
  FP_RETURN_IF_ERROR(StatusOf(reply.fetched(0)));
  return std::move(*reply.mutable_fetched(0));
}

// For one thread.
class FetchedBlocks final : public BlockDecoder {
 public:
  FetchedBlocks(FetchOne fetch, pb::Fetched& opened, ColumnCache& cache)
      : BlockDecoder(GlobalId(opened.head().run(), opened.head().generation()), cache), fetch_(std::move(fetch)) {
    want_.set_kind(pb::Want::COLUMN);
    want_.set_run(opened.head().run());
    want_.set_generation(opened.head().generation());
    Keep(opened, head_);
  }

 private:
  using Columns = std::map<std::pair<uint32_t, size_t>, std::string>;
  static constexpr size_t kMostSpareColumns = 512;

  static void Keep(pb::Fetched& fetched, Columns& columns) {
    for (pb::Fetched::Column& column : *fetched.mutable_columns())
      columns[{column.block(), column.column()}] = std::move(*column.mutable_value());
  }

  absl::StatusOr<std::string> Load(uint32_t block, size_t column) const override {
    if (const auto found = head_.find({block, column}); found != head_.end()) return found->second;
    if (!spare_.contains({block, column})) {
      pb::Want want = want_;
      want.set_block(block);
      want.set_column(column);
      FP_ASSIGN_OR_RETURN(pb::Fetched fetched, fetch_(want));
      if (spare_.size() > kMostSpareColumns) spare_.clear();
      Keep(fetched, spare_);
    }
    auto taken = spare_.extract({block, column});
    if (!taken) return absl::UnavailableError("its answer is malformed");
    return std::move(taken.mapped());
  }

  const FetchOne fetch_;
  pb::Want want_;
  // Some of these are nowhere else.
  Columns head_;
  // Those that came with another.
  mutable Columns spare_;
};

}  // namespace

uint64_t GlobalId(uint64_t run, uint64_t generation) {
  return XXH3_64bits_withSeed(&generation, sizeof(generation), run);
}

absl::StatusOr<std::unique_ptr<PartReader>> BlockSource::Open(const pb::PartRef& part, ColumnCache& cache) {
  return OpenByFetching(std::bind_front(FetchOneFrom, std::ref(*this)), part, cache);
}

absl::StatusOr<std::unique_ptr<PartReader>> OpenByFetching(FetchOne fetch, const pb::PartRef& part,
                                                           ColumnCache& cache) {
  pb::Want want;
  *want.mutable_part() = part;
  FP_ASSIGN_OR_RETURN(pb::Fetched opened, fetch(want));
  if (!opened.has_head()) return nullptr;
  return std::make_unique<PartReader>(opened.head().part(), FromManifest(opened.head().manifest()),
                                      std::make_shared<FetchedBlocks>(std::move(fetch), opened, cache));
}

}  // namespace fleetprof

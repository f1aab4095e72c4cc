#include "tests/fuzz/stored_blocks.h"

#include "base/big_endian.h"
#include "parse/session/session_schema.h"
#include "store/bucket/object_format.h"
#include "store/read/column_reader.h"
#include "store/series/extract.h"
#include "store/series/summary_builder.h"

namespace fleetprof {
namespace {

class OneObjectBucket final : public Bucket {
 public:
  OneObjectBucket() : Bucket("memory://") {}

  absl::StatusOr<uint64_t> Put(const std::string& /*name*/, const FileFiller& fill) override {
    content_.clear();
    FP_RETURN_IF_ERROR(fill([&](std::string_view bytes) {
      content_ += bytes;
      return absl::OkStatus();
    }));
    return content_.size();
  }
  absl::StatusOr<std::string> Get(const std::string& /*name*/, uint64_t offset, uint64_t bytes) override {
    return content_.substr(std::min<uint64_t>(offset, content_.size()), bytes);
  }
  absl::Status Delete(const std::string& /*name*/) override { return absl::UnimplementedError(""); }
  absl::StatusOr<Page> List(const std::string& /*folder*/, const std::string& /*after*/, size_t /*limit*/) override {
    return absl::UnimplementedError("");
  }

 private:
  std::string content_;
};

std::string ValueIn(const pb::Chunk& chunk, uint32_t block, size_t column) {
  const auto found = std::ranges::find(chunk.columns(), ColumnName(block, column), &pb::Chunk::Column::name);
  return found == chunk.columns().end() ? "" : found->value();
}

class BlocksOfAChunk final : public BlockDecoder {
 public:
  BlocksOfAChunk(const pb::Chunk& chunk, ColumnCache& cache) : BlockDecoder(1, cache), chunk_(chunk) {}

 private:
  absl::StatusOr<std::string> Load(uint32_t block, size_t column) const override {
    return ValueIn(chunk_, block, column);
  }

  const pb::Chunk& chunk_;
};

void ReadEverything(const pb::ObjectIndex::Part& listed, const pb::Chunk& chunk) {
  // More would only take longer.
  constexpr uint32_t kEnoughRows = 4096;
  ColumnCache cache(size_t{16} << 20);
  PartReader part(listed.info(), FromManifest(listed.manifest()), std::make_shared<BlocksOfAChunk>(chunk, cache));
  if (std::ranges::any_of(BlocksOf(part.layout()), [](const BlockRef* block) { return block->rows > kEnoughRows; }))
    return;
  for (const Table* table : SessionSchema().tables) {
    const RowId rows = std::min<RowId>(part.table(*table).rows(), kEnoughRows);
    for (size_t index = 0; rows != 0 && index < table->columns().size(); ++index) {
      ColumnReader column(part, *table, index);
      const bool is_number = column.type() == ColumnType::kInt || column.type() == ColumnType::kReal;
      for (RowId row = 0; row < rows && column.status().ok(); ++row)
        is_number ? void(column.Number(row)) : void(std::string(column.Bytes(row).value_or("")));
    }
  }
  ListTrackNames(part).IgnoreError();
  ExtractTracks(part, AllTracks()).IgnoreError();
  SummarisePart(part).IgnoreError();
}

void ReadObject(Bucket& bucket, const FileFiller& fill) {
  const absl::StatusOr<pb::ObjectIndex> index = ReadObjectIndex(bucket, {"", bucket.Put("", fill).value()});
  for (int i = 0; index.ok() && i < index->parts_size(); ++i) {
    for (const pb::ChunkPlace& place : index->parts(i).chunks()) {
      if (const absl::StatusOr<pb::Chunk> chunk = ReadChunk(bucket, "", place); chunk.ok())
        ReadEverything(index->parts(i), *chunk);
    }
  }
}

}  // namespace

void FuzzStoredBlocks(std::string_view input) {
  OneObjectBucket bucket;
  ReadObject(bucket, [&](const ByteSink& sink) { return sink(input); });
  const size_t end = 2 + FromBigEndian(input.substr(0, 2));
  pb::ObjectIndex::Part part;
  pb::Chunk chunk;
  if (end > input.size() || !part.ParseFromString(std::string(input.substr(2, end - 2))) ||
      !chunk.ParseFromString(std::string(input.substr(end))))
    return;
  const PartLayout layout = FromManifest(part.manifest());
  if (std::ranges::any_of(BlocksOf(layout), [](const BlockRef* block) { return block->columns > 300; })) return;
  part.clear_chunks();
  ReadObject(bucket, [&](const ByteSink& sink) {
    ObjectWriter writer(sink);
    FP_RETURN_IF_ERROR(writer.Add(part, std::bind_front(ValueIn, std::cref(chunk))));
    return writer.Finish();
  });
}

}  // namespace fleetprof

#include "store/series/summary_builder.h"

#include "store/series/extract.h"

namespace fleetprof {
namespace {

// Bounds the memory that a page takes, unpacked.
constexpr size_t kMaxStepsOfAPart = 500'000;
constexpr size_t kMaxStepsOfAPage = 2'000'000;

absl::StatusOr<std::string> MergePages(std::vector<std::string> pages, Nanos step) {
  PageHead merged{step};
  SeriesSet set(SummaryShape(step), kMaxStepsOfAPage);
  for (std::string& page : pages) {
    FP_ASSIGN_OR_RETURN(const PageHead head, ReadPageHead(page));
    if (pages.size() == 1 && head.step == step) return std::move(page);
    merged.is_tangled |= head.is_tangled || head.span.from <= merged.span.to;
    merged.span = merged.span.With(head.span);
    FP_RETURN_IF_ERROR(AddPage(page, [](const SeriesId& /*id*/) { return true; }, {}, set));
  }
  return EncodePage(merged, set.Finish());
}

}  // namespace

absl::StatusOr<BuiltSummary> SummarisePart(PartReader& part) {
  BuiltSummary summary;
  pb::SummaryContents::Part& listed = *summary.contents.add_parts();
  listed.set_key(PartKey(part.info()));
  listed.set_start_ns(part.info().start_ns());
  listed.set_end_ns(part.info().end_ns());
  FP_ASSIGN_OR_RETURN(const std::vector<pb::TrackName> names, ListTrackNames(part));
  summary.contents.mutable_names()->Add(names.begin(), names.end());
  FP_ASSIGN_OR_RETURN(pb::TrackExtract extract, ExtractTracks(part, AllTracks()));
  FP_ASSIGN_OR_RETURN(const auto by_name, UnpackExtract(std::move(extract)));
  for (const auto& [name, tracks] : by_name) {
    if (tracks.span.from < listed.start_ns() || tracks.span.to > listed.end_ns())
      return absl::OutOfRangeError("the part has samples outside its times");
    std::vector<const RunSeries*> all;
    all.reserve(tracks.series.size());
    for (const RunSeries& series : tracks.series) all.push_back(&series);
    SeriesSet set(SummaryShape(kFineStep), kMaxStepsOfAPart);
    FP_RETURN_IF_ERROR(set.AddTracks(all, {}));
    summary.pages[name] = EncodePage({kFineStep, tracks.span}, set.Finish());
  }
  return summary;
}

absl::StatusOr<BuiltSummary> MergeSummaries(std::vector<BuiltSummary> summaries, Nanos step) {
  BuiltSummary merged;
  std::map<std::string, std::vector<std::string>> pages;
  std::map<std::pair<std::string, std::string>, pb::TrackName> names;
  for (BuiltSummary& summary : summaries) {
    merged.contents.mutable_parts()->MergeFrom(summary.contents.parts());
    for (const pb::TrackName& name : summary.contents.names()) {
      pb::TrackName& known = names[{name.name(), name.unit()}];
      if (name.series() > known.series()) known = name;
    }
    for (auto& [name, page] : summary.pages) pages[name].push_back(std::move(page));
  }
  for (auto& [key, name] : names) *merged.contents.add_names() = std::move(name);
  for (auto& [name, own] : pages) {
    FP_ASSIGN_OR_RETURN(merged.pages[name], MergePages(std::move(own), step));
  }
  return merged;
}

}  // namespace fleetprof

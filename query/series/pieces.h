// Cuts a question about one device into what must be fetched for it.
#pragma once

#include "query/series/series_reader.h"

namespace fleetprof {

// The samples or steps that one fetch gives, within a range. No two pieces of a question have a sample in common.
struct Piece {
  enum class Kind : uint8_t { kPart, kPartsOfHour, kStepsOfHour, kStepsOfDay };

  Kind kind;
  TimeRange range;
  const PlannedPart* part = nullptr;
  const PlannedDay* day = nullptr;
  const pb::Summary* summary = nullptr;

  bool has_steps() const { return kind == Kind::kStepsOfHour || kind == Kind::kStepsOfDay; }
  Wanted ToWanted(const SeriesQuery& query) const;
  // Of one that has steps: adds the same at the next finer level.
  void Refine(std::vector<Piece>& pieces) const;
};

// The pieces of stretches of time, in order. Each stretch is small enough to be held in memory.
std::vector<std::vector<Piece>> CutIntoPieces(const PlannedDevice& device, const SeriesQuery& query);

}  // namespace fleetprof

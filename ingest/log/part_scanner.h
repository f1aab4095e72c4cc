#pragma once

#include <map>
#include <optional>
#include <vector>

#include "ingest/log/log.h"
#include "proto/sequence_set.h"

namespace fleetprof {

// Reads back, in one pass and in log order, exactly the records that parts of one partition were made of.
class PartScanner {
 public:
  struct Record {
    // Its place in the list that the scanner was given.
    size_t part = 0;
    uint64_t sequence = 0;
    bool is_first = false;
    bool is_last = false;
    pb::LogMessage message;
  };

  // The parts may not be empty. The log must outlive the scanner.
  PartScanner(LogReader& log, std::vector<pb::PartInfo> parts);

  // Nothing at the end.
  absl::StatusOr<std::optional<Record>> Next();
  // No more of that part's records follow.
  void Skip(size_t part);

  // At the end: OK if all of the part was read, and otherwise kNotFound, saying what the log lacks.
  absl::Status Outcome(size_t part) const;

 private:
  // Nothing if no part has it.
  std::optional<Record> Claim(pb::LogMessage& message);
  // Returns false at the end.
  absl::StatusOr<bool> ReadPage();

  LogReader& log_;
  const std::vector<pb::PartInfo> parts_;
  struct Reading {
    SequenceSet wanted;
    SequenceSet seen;
  };
  // By session key. A part leaves it when it is whole or hopeless.
  std::multimap<std::string, size_t> unfinished_;
  std::vector<Reading> readings_;
  pb::LogPage page_;
  int next_in_page_ = 0;
};

// OK unless the log, which starts at `oldest`, has dropped the part's start, or never had it.
absl::Status CheckInLog(const pb::PartInfo& part, Offset oldest);

}  // namespace fleetprof

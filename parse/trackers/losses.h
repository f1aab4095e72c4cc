// Every way in which data can fail to reach its table has a name here. The counts appear in a session's metadata and
// in the metric fleetprof_errors_total, so names are for good.
#pragma once

#include <array>
#include <string_view>

namespace fleetprof {

struct Loss {
  std::string_view name;
  std::string_view doc;
};

namespace losses {

inline constexpr Loss kRejectedRecords{
    "rejected_records",
    "Log messages that are no valid record, or killed a worker. They belong to no session; /api/v1/rejected has them."};
inline constexpr Loss kDamagedBytes{"damaged_bytes",
                                    "Bytes of a capture that held no segment. They are in raw_segment."};
inline constexpr Loss kCaptureDamage{"capture_damage", "Places where a capture was cut or damaged."};
inline constexpr Loss kMalformedSegments{"malformed_segments",
                                         "Segments that could not be decoded. They are in raw_segment."};
inline constexpr Loss kUnknownPluginSegments{"unknown_plugin_segments",
                                             "Segments of a plugin without a decoder. They are in raw_segment."};
inline constexpr Loss kOrphanFragments{
    "orphan_fragments",
    "Pieces of large segments whose other pieces did not arrive in order. They are in raw_segment."};
inline constexpr Loss kEmptySamples{"empty_samples", "Messages in which the device reported a failed reading."};
inline constexpr Loss kInvalidSamples{"invalid_samples",
                                      "Values that cannot be right, such as a negative size, a time after the year "
                                      "2116, an unknown counter or a missing pid."};
inline constexpr Loss kNamesCut{"names_cut", "Uses of a name or text that was over its limit. They keep its start."};
inline constexpr Loss kSegmentsOverLimit{
    "segments_over_limit",
    "Segments with too many entries, or of a session with too many processes and tracks. They are in raw_segment."};
inline constexpr Loss kUnorderedSamples{
    "unordered_samples",
    "Samples that were earlier than the one before. They are stored, with NULL for dur and rates."};
inline constexpr Loss kLogLinesLost{"log_lines_lost", "Log lines that the device numbered but did not send."};
inline constexpr Loss kKernelEventsLost{"kernel_events_lost",
                                        "Trace events that the kernel says it overwrote or dropped."};
inline constexpr Loss kKernelEventGaps{"kernel_event_gaps",
                                       "Batches before which the kernel missed an unknown number of trace events."};
inline constexpr Loss kLateEvents{"late_events",
                                  "Events that came after their reorder window. Trace events that depend on order are "
                                  "in `event`; the rest are in their tables."};
inline constexpr Loss kUnreadableLines{"unreadable_lines",
                                       "Lines of a text trace that are no event. They are in raw_segment."};
inline constexpr Loss kSlicesOverLimit{
    "slices_over_limit",
    "Slices that were nested too deep to store, or open among too many to be matched with their end."};
inline constexpr Loss kUnsupportedEvents{
    "unsupported_events",
    "Events of kinds that have no table, such as nativehook's descriptors, hwts's PMU readings or Chrome's objects."};
inline constexpr Loss kUndefinedEvents{"undefined_events",
                                       "Events of a Perfetto trace whose names or clock its recorder had overwritten."};
inline constexpr Loss kUnmatchedReleases{"unmatched_releases",
                                         "Releases of memory whose allocation was not traced. They have no row."};
inline constexpr Loss kUnseenReleases{
    "unseen_releases",
    "Allocations whose address was used again without a release, or that were among too many live ones to be matched."};
inline constexpr Loss kUndefinedStacks{"undefined_stacks",
                                       "Uses of a stack or frame id that the device did not define."};

inline constexpr Loss kSpoolDroppedRecords{
    "spool_dropped_records",
    "Records, of this or earlier sessions, that an agent's spool dropped or found damaged. spool_gap has their times."};
inline constexpr Loss kAgentDroppedSegments{
    "agent_dropped_segments",
    "Segments that plugins wrote too fast for the agent, and 1 for each that did not stop in time."};

inline constexpr Loss kRefusedGpuReadings{
    "refused_gpu_readings",
    "GPU memory and process lists that a driver did not let the agent read. agent_source says what it needs."};

inline constexpr Loss kAppDroppedEvents{"app_dropped_events",
                                        "Counter samples and slices that found the SDK's buffer full."};
inline constexpr Loss kStreamGaps{"stream_gaps", "Places where part of a descriptor or timing stream is missing."};
inline constexpr Loss kUnreadableDescriptors{
    "unreadable_descriptors",
    "Descriptor lines that are incomplete, or not what their tag says. They are in desc_line."};
inline constexpr Loss kUnknownDataTypes{
    "unknown_data_types",
    "Tensors whose type number has no name. If the job's numbering could not be told, --ascend-type-base gives it."};
inline constexpr Loss kUnmatchedTaskEnds{"unmatched_task_ends",
                                         "Ends of accelerator tasks whose start was not recorded. They have no row."};

inline constexpr Loss kUnnamedTaskRuns{
    "unnamed_task_runs",
    "Runs of accelerator tasks in a session without any task line. They are in ascend_task_run alone."};

inline constexpr Loss kProfileSamplesLost{"profile_samples_lost",
                                          "Stack samples for which the kernel's buffer had no room."};
inline constexpr Loss kProfileNotesLost{"profile_notes_lost",
                                        "Notes of new processes and mappings for which the kernel had no room. Frames "
                                        "of short-lived processes may lack their names."};
inline constexpr Loss kStacksCut{
    "stacks_cut", "Stacks that lack their outer frames: of over 1,024, or that could not be unwound to their end."};
inline constexpr Loss kLogLinesDropped{"log_lines_dropped", "Log lines over the agent's rate limit."};

inline constexpr std::array kAll = {
    &kRejectedRecords,      &kDamagedBytes,      &kCaptureDamage,      &kMalformedSegments,     &kUnknownPluginSegments,
    &kOrphanFragments,      &kEmptySamples,      &kInvalidSamples,     &kUnorderedSamples,      &kLogLinesLost,
    &kKernelEventsLost,     &kKernelEventGaps,   &kLateEvents,         &kUnreadableLines,       &kSlicesOverLimit,
    &kUnsupportedEvents,    &kUnmatchedReleases, &kUnseenReleases,     &kUndefinedStacks,       &kSpoolDroppedRecords,
    &kAgentDroppedSegments, &kAppDroppedEvents,  &kStreamGaps,         &kUnreadableDescriptors, &kUnknownDataTypes,
    &kUnmatchedTaskEnds,    &kUnnamedTaskRuns,   &kProfileSamplesLost, &kProfileNotesLost,      &kStacksCut,
    &kLogLinesDropped,      &kNamesCut,          &kSegmentsOverLimit,  &kRefusedGpuReadings,    &kUndefinedEvents,
};

}  // namespace losses
}  // namespace fleetprof

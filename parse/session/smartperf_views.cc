#include "parse/session/smartperf_views.h"

#include <fmt/core.h>

#include <array>

namespace fleetprof {
namespace {

struct UnfilledTable {
  std::string_view name;
  std::string_view columns;
};

constexpr auto kUnfilledTables = std::to_array<UnfilledTable>({
    {"animation", "id input_time start_point end_point frame_info name"},
    {"app_name", "id app_name app_key"},
    {"app_startup", "id call_id ipid tid start_time end_time start_name packed_name"},
    {"bio_latency_sample",
     "id callchain_id type ipid itid start_ts end_ts latency_dur tier size block_number path_id dur_per_4k"},
    {"device_state",
     "id brightness bt_state location wifi stream_default voice_call music stream_ring media voice_assistant system "
     "alarm notification bt_sco enforced_audible stream_dtmf stream_tts accessibility recording stream_all"},
    {"dynamic_frame", "id x y width height alpha name end_time"},
    {"ebpf_callstack", "id callchain_id depth ip symbols_id file_path_id"},
    {"file_system_sample",
     "id callchain_id type ipid itid start_ts end_ts dur return_value error_code fd file_id size first_argument "
     "second_argument third_argument fourth_argument"},
    {"hisys_all_event",
     "id domain_id event_name_id ts type time_zone pid tid uid level tag event_id seq info contents"},
    {"hisys_event_measure", "id serial ts name_id key_id type int_value string_value"},
    {"js_config", "pid type interval capture_numeric_value trace_allocation enable_cpu_profiler cpu_profiler_interval"},
    {"js_cpu_profiler_node",
     "function_id function_index script_id url_index line_number column_number hit_count children parent_id"},
    {"js_cpu_profiler_sample", "id function_id start_time end_time dur"},
    {"js_heap_edges", "file_id edge_index type name_or_index to_node from_node_id to_node_id"},
    {"js_heap_files", "id file_name start_time end_time self_size"},
    {"js_heap_info", "file_id key type int_value str_value"},
    {"js_heap_location", "file_id object_index script_id line column"},
    {"js_heap_nodes", "file_id node_index type name id self_size edge_count trace_node_id detachedness"},
    {"js_heap_sample", "file_id timestamp_us last_assigned_id"},
    {"js_heap_string", "file_id file_index string"},
    {"js_heap_trace_function_info", "file_id function_index function_id name script_name script_id line column"},
    {"js_heap_trace_node", "file_id id function_info_index count size parent_id"},
    {"paged_memory_sample", "id callchain_id type ipid start_ts end_ts dur size addr itid"},
    {"perf_napi_async",
     "id ts traceid cpu_id thread_id process_id caller_callchainid callee_callchainid perf_sample_id event_count "
     "event_type_id"},
    {"static_initalize", "id ipid tid call_id start_time end_time so_name depth"},
    {"syscall", "syscall_number ts dur itid args ret"},
    {"task_pool",
     "id allocation_task_row execute_task_row return_task_row allocation_itid execute_itid return_itid task_id "
     "priority execute_state return_state timeout_row"},
    {"timerfd_wakeup", "id ts pid tid thread_name interval curr_mono expire_mono"},
    {"xpower_app_detail_cpu", "id thread_name_id start_time thread_time thread_loads thread_energy"},
    {"xpower_app_detail_display",
     "id start_time count_1hz count_5hz count_10hz count_15hz count_24hz count_30hz count_45hz count_60hz count_90hz "
     "count_120hz count_180hz"},
    {"xpower_app_detail_gpu", "id frequency start_time idle_time run_time"},
    {"xpower_app_detail_wifi", "id start_time tx_packets rx_packets tx_bytes rx_bytes"},
    {"xpower_app_statistic", "id component_type_id start_time duration energy"},
    {"xpower_component_top",
     "id component_type_id start_time appname background_duration background_energy foreground_duration "
     "foreground_energy screen_off_duration screen_off_energy screen_on_duration screen_on_energy camera_id uid load "
     "app_usage_duration app_usage_energy"},
    {"xpower_measure", "type ts dur value filter_id"},
});

std::string SelectNothing(std::string_view columns) {
  std::string select = "SELECT NULL AS \"";
  for (const char c : columns) select += c == ' ' ? "\", NULL AS \"" : std::string(1, c);
  return select + "\" WHERE 0";
}

}  // namespace

void DeclareSmartPerfViews(Schema& schema) {
  schema.views.push_back(
      {"data_type", "The meanings of args.datatype.",
       "WITH types(id, name) AS (VALUES (0, 'int32_t'), (1, 'string'), (2, 'double'), (3, 'boolean')) "
       "SELECT id, id AS typeId, name AS \"desc\" FROM types"});
  // SmartPerf has this one row too when it does not know the screen.
  schema.views.push_back({"device_info", "",
                          "SELECT NULL AS physical_width, NULL AS physical_height, NULL AS physical_frame_rate",
                          /*never_filled=*/true});
  for (const auto& [name, columns] : kUnfilledTables) {
    schema.views.push_back({.name = std::string(name), .select = SelectNothing(columns), .never_filled = true});
  }
}

}  // namespace fleetprof

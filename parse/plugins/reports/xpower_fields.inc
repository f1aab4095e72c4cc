// The fields of a report of xpower-plugin. parse/described/layout.h explains the notation.
R"fields(
start_time end_time bundle_name$ message_type real_battery( capacity charge current gas_gauge level screen *real_current
    ) app_statistic( audio( energy time ) bluetooth( energy time ) camera( energy time ) cpu( energy time ) display(
    energy time ) flashlight( energy time ) gpu( energy time ) location( energy time ) wifiscan( energy time ) wifi(
    energy time ) modem( energy time ) ) app_detail( cpu( thread_count *thread_load *thread_name$ *thread_time
    *thread_energy ) gpu( frequency_count *frequency *idle_time *run_time ) wifi( tx_packets rx_packets tx_bytes
    rx_bytes ) display( count_1hz count_5hz count_10hz count_15hz count_24hz count_30hz count_45hz count_60hz count_90hz
    count_120hz count_180hz ) modem( tx_packets rx_packets tx_bytes rx_bytes ) display_ext( rs_skip( skip_num )
    gpu_redraw( background_alpha( frame_num ) filter_rect( frame_num ) ) ) high_load( pid tid load thread_name$ ) )
    component_top( audio( count *appname$ *background_duration *background_energy *foreground_duration
    *foreground_energy *screen_off_duration *screen_off_energy *screen_on_duration *screen_on_energy ) bluetooth( count
    *appname$ *background_duration *background_energy *foreground_duration *foreground_energy *screen_off_duration
    *screen_off_energy *screen_on_duration *screen_on_energy ) camera( count *appname$ *camera_id *background_duration
    *background_energy *foreground_duration *foreground_energy *screen_off_duration *screen_off_energy
    *screen_on_duration *screen_on_energy ) cpu( count *appname$ *uid *background_duration *background_energy
    *foreground_duration *foreground_energy *screen_off_duration *screen_off_energy *screen_on_duration
    *screen_on_energy *load ) display( count *appname$ *time *energy ) flashlight( count *appname$ *background_duration
    *background_energy *foreground_duration *foreground_energy *screen_off_duration *screen_off_energy
    *screen_on_duration *screen_on_energy ) gpu( count *appname$ *time *energy ) location( count *appname$
    *background_duration *background_energy *foreground_duration *foreground_energy *screen_off_duration
    *screen_off_energy *screen_on_duration *screen_on_energy ) wifiscan( count *appname$ *background_duration
    *background_energy *foreground_duration *foreground_energy *screen_off_duration *screen_off_energy
    *screen_on_duration *screen_on_energy ) ) abnormal_events( anomaly_start_time anomaly_end_time count *events(
    abnormal_type usage_time usage_energy usage_load usage_freq usage_count ) ) thermal_report( shell_temp thermal_level
    ) start_time_b end_time_b
)fields"

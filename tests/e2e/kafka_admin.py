"""What an operator or time may do to a topic behind fleetprof's back, through librdkafka's admin API."""

import ctypes
from ctypes import c_char_p, c_int32, c_int64, c_size_t, c_void_p

LIBRARY = ctypes.CDLL("librdkafka.so.1")
TO_THE_END = -1
TOPIC_RESOURCE = 2


class TopicPartition(ctypes.Structure):
    _fields_ = [("topic", c_char_p), ("partition", c_int32), ("offset", c_int64)]


def call(name, *arguments):
    function = getattr(LIBRARY, f"rd_kafka_{name}")
    function.restype = c_void_p
    return c_void_p(function(*(each.encode() if isinstance(each, str) else each for each in arguments)))


def administer(brokers, request, item, read=lambda event: None):
    error, config = ctypes.create_string_buffer(200), call("conf_new")
    call("conf_set", config, "bootstrap.servers", brokers, error, c_size_t(200))
    client = call("new", 0, config, error, c_size_t(200))
    queue = call("queue_new", client)
    call(request, client, ctypes.byref(item), c_size_t(1), None, queue)
    event = call("queue_poll", queue, 60_000)
    assert event and LIBRARY.rd_kafka_event_error(event) == 0
    result = read(event)
    for destroy, handle in (("event_destroy", event), ("queue_destroy", queue), ("destroy", client)):
        call(destroy, handle)
    return result


def create_topic(brokers, topic, settings):
    new = call("NewTopic_new", topic, 1, 1, None, c_size_t(0))
    for key, value in settings.items():
        call("NewTopic_set_config", new, key, value)
    administer(brokers, "CreateTopics", new)


def items_of(function, owner):
    count = c_size_t()
    items = ctypes.cast(call(function, owner, ctypes.byref(count)), ctypes.POINTER(c_void_p))
    return [c_void_p(each) for each in items[: count.value]]


def settings_of(brokers, topic):
    def text(part, entry):
        return (ctypes.cast(call(f"ConfigEntry_{part}", entry), c_char_p).value or b"").decode()

    def read(event):
        (resource,) = items_of("DescribeConfigs_result_resources", event)
        return {text("name", each): text("value", each) for each in items_of("ConfigResource_configs", resource)}

    return administer(brokers, "DescribeConfigs", call("ConfigResource_new", TOPIC_RESOURCE, topic), read)


def delete_topic(brokers, topic):
    administer(brokers, "DeleteTopics", call("DeleteTopic_new", topic))


def add_partitions(brokers, topic, total):
    administer(brokers, "CreatePartitions", call("NewPartitions_new", topic, c_size_t(total), None, c_size_t(0)))


def expire(brokers, topic, offsets):
    """Drops each partition's records before the offset, as retention does."""
    partitions = call("topic_partition_list_new", len(offsets))
    for partition, offset in offsets.items():
        entry = call("topic_partition_list_add", partitions, topic, partition)
        ctypes.cast(entry, ctypes.POINTER(TopicPartition)).contents.offset = offset
    administer(brokers, "DeleteRecords", call("DeleteRecords_new", partitions))

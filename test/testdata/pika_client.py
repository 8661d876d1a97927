"""An ordinary pika application: it publishes with confirms, reconnects when it
must, and then consumes. It prints a line half-way, and waits for one."""

import sys
import time

import pika

COUNT = 200


def connect():
    while True:
        try:
            channel = pika.BlockingConnection(pika.URLParameters(sys.argv[1])).channel()
            channel.confirm_delivery()
            return channel
        except pika.exceptions.AMQPConnectionError:
            time.sleep(0.05)


channel = connect()
channel.exchange_declare("events", "topic", durable=True)
channel.queue_declare("orders", durable=True)
channel.queue_bind("orders", "events", "order.*")

for number in range(COUNT):
    if number == COUNT // 2:
        print("half-way", flush=True)
        sys.stdin.readline()
    properties = pika.BasicProperties(delivery_mode=2, headers={"number": number})
    while True:
        try:
            channel.basic_publish("events", "order.placed", str(number), properties, mandatory=True)
            break
        except pika.exceptions.AMQPConnectionError:
            channel = connect()

channel.basic_qos(prefetch_count=10)
received = []
for method, properties, body in channel.consume("orders"):
    assert properties.headers["number"] == int(body)
    channel.basic_ack(method.delivery_tag)
    received.append(int(body))
    if received[-1] == COUNT - 1:
        break
assert received == list(range(COUNT)), received
channel.connection.close()
print("received", len(received))

import com.rabbitmq.client.*;
import java.io.IOException;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicInteger;

/**
 * Publishes numbers for ever and prints what becomes of them, leaving every
 * failure to the client's automatic recovery. Arguments: user, password, addresses.
 */
public class Recovery {
    private static final int BATCH = 10;

    /** Odd during a recovery, when the channel that confirms may not be the one that published. */
    private static final AtomicInteger phase = new AtomicInteger();

    public static void main(String[] args) throws Exception {
        ConnectionFactory factory = new ConnectionFactory();
        factory.setUsername(args[0]);
        factory.setPassword(args[1]);
        factory.setRequestedHeartbeat(2);
        factory.setConnectionTimeout(1000);
        factory.setNetworkRecoveryInterval(200);
        Connection connection = factory.newConnection(Address.parseAddresses(args[2]));
        ((Recoverable) connection).addRecoveryListener(new RecoveryListener() {
            public void handleRecoveryStarted(Recoverable r) {
                phase.incrementAndGet();
            }

            public void handleRecovery(Recoverable r) {
                System.out.println("recovered " + phase.incrementAndGet() / 2);
            }
        });

        Channel channel = connection.createChannel();
        channel.exchangeDeclare("numbers", "fanout", true);
        for (String queue : new String[] {"live", "backlog"}) {
            channel.queueDeclare(queue, true, false, false, null);
            channel.queueBind(queue, "numbers", "");
        }
        String temporary = channel.queueDeclare().getQueue();
        channel.queueBind(temporary, "numbers", "");
        consume(connection.createChannel(), "live", "received");
        consume(connection.createChannel(), temporary, "overheard");
        publish(channel);
    }

    private static void consume(Channel channel, String queue, String verb) throws IOException {
        channel.basicQos(50);
        channel.basicConsume(queue, false, (tag, delivery) -> {
            System.out.println(verb + " " + new String(delivery.getBody()));
            try {
                channel.basicAck(delivery.getEnvelope().getDeliveryTag(), false);
            } catch (IOException | ShutdownSignalException e) {
                // The message will come again.
            }
        }, tag -> System.out.println("cancelled " + queue));
    }

    private static void publish(Channel channel) throws Exception {
        channel.confirmSelect();
        for (int first = 0; ; first += BATCH) {
            int began = phase.get();
            if (began % 2 == 0 && publishBatch(channel, first) && phase.get() == began) {
                for (int n = first; n < first + BATCH; n++) {
                    System.out.println("confirmed " + n);
                }
            }
            Thread.sleep(10);
        }
    }

    private static boolean publishBatch(Channel channel, int first) throws InterruptedException {
        try {
            for (int n = first; n < first + BATCH; n++) {
                channel.basicPublish("numbers", "", MessageProperties.PERSISTENT_BASIC, Integer.toString(n).getBytes());
            }
            return channel.waitForConfirms(30_000);
        } catch (IOException | ShutdownSignalException | TimeoutException e) {
            return false;
        }
    }
}

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonGenerator;
import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.StreamReadFeature;
import com.fasterxml.jackson.core.StreamWriteFeature;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.ByteArrayOutputStream;
import java.io.File;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.util.Properties;
import moa.core.Utils;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.common.utils.Bytes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.Topology;
import org.apache.kafka.streams.processor.api.Processor;
import org.apache.kafka.streams.processor.api.ProcessorContext;
import org.apache.kafka.streams.processor.api.Record;
import org.apache.kafka.streams.state.KeyValueStore;
import org.apache.kafka.streams.state.Stores;

/** Kafka Streams with MOA. Both topics are keyed by id, and a store with a changelog holds what waits. */
public final class StreamsMoa implements Processor<Bytes, byte[], Bytes, byte[]> {
    private static final JsonFactory JSON = JsonFactory.builder()
            .enable(StreamReadFeature.USE_FAST_DOUBLE_PARSER)
            .enable(StreamWriteFeature.USE_FAST_DOUBLE_WRITER)
            .build();

    private final MoaModels models;
    private final long checkpointMillis;
    private long saveAt;
    private ProcessorContext<Bytes, byte[]> context;
    private KeyValueStore<Bytes, byte[]> waiting;

    StreamsMoa(JsonNode job) {
        models = new MoaModels(job);
        checkpointMillis = Math.round(1000 * job.get("checkpoint_seconds").asDouble());
        saveAt = System.currentTimeMillis() + checkpointMillis;
    }

    public static void main(String[] arguments) throws IOException {
        JsonNode job = new ObjectMapper().readTree(new File(arguments[0]));
        var store = Stores.keyValueStoreBuilder(Stores.inMemoryKeyValueStore("waiting"), Serdes.Bytes(), Serdes.ByteArray());
        Topology topology = new Topology()
                .addSource("inputs", job.get("instances").asText(), job.get("labels").asText())
                .addProcessor("learn", () -> new StreamsMoa(job), "inputs")
                .addStateStore(store, "learn")
                .addSink("outputs", job.get("predictions").asText(), "learn");
        Properties settings = new Properties();
        settings.put("application.id", job.get("name").asText());
        settings.put("bootstrap.servers", job.get("servers").asText());
        settings.put("state.dir", job.get("folder").asText());
        settings.put("processing.guarantee", "exactly_once_v2");
        settings.put("commit.interval.ms", Math.round(1000 * job.get("commit_seconds").asDouble()));
        // Or it takes a backlog of instances before it has seen that of their labels.
        settings.put("max.task.idle.ms", Math.round(200 * job.get("commit_seconds").asDouble()));
        settings.put("default.key.serde", Serdes.BytesSerde.class);
        settings.put("default.value.serde", Serdes.ByteArraySerde.class);
        settings.put("enable.metrics.push", false);
        settings.put("producer.batch.size", 500_000);
        settings.put("producer.linger.ms", 50);
        settings.put("consumer.fetch.max.wait.ms", 20);
        new KafkaStreams(topology, settings).start();
    }

    @Override
    public void init(ProcessorContext<Bytes, byte[]> context) {
        this.context = context;
        waiting = context.getStateStore("waiting");
    }

    @Override
    public void process(Record<Bytes, byte[]> record) {
        try (JsonParser json = JSON.createParser(record.value())) {
            String id = null, name = null, label = null;
            double[] values = null;
            json.nextToken();
            for (String field; (field = json.nextFieldName()) != null; ) {
                json.nextToken();
                switch (field) {
                    case "id" -> id = json.getText();
                    case "model" -> name = json.getText();
                    case "label" -> label = json.getText();
                    case "features" -> values = models.read(json);
                    default -> json.skipChildren();
                }
            }
            MoaModels.Model model = models.named(name);
            if (values != null) {
                context.forward(record.withValue(prediction(id, name, model.version, models.votes(model, values))));
            }
            join(record.key(), model, values, label);
            if (context.currentSystemTimeMs() > saveAt) {
                models.save();
                saveAt = System.currentTimeMillis() + checkpointMillis;
            }
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
    }

    /** Either `values` or `label` is null. Whichever comes first waits for the other. */
    private void join(Bytes key, MoaModels.Model model, double[] values, String label) {
        byte[] partner = waiting.get(key);
        if (partner == null) {
            waiting.put(key, values == null ? label.getBytes(UTF_8) : packed(values));
        } else {
            waiting.put(key, null);
            models.learn(model, values == null ? unpacked(partner) : values, label == null ? new String(partner, UTF_8) : label);
        }
    }

    private byte[] prediction(String id, String name, long version, double[] votes) throws IOException {
        double total = Utils.sum(votes);
        int[] ascending = total > 0 ? Utils.sort(votes) : new int[0];
        var out = new ByteArrayOutputStream(256);
        try (JsonGenerator json = JSON.createGenerator(out)) {
            json.writeStartObject();
            json.writeStringField("id", id);
            json.writeStringField("model", name);
            json.writeStringField("label", total > 0 ? models.classes.get(Utils.maxIndex(votes)) : null);
            json.writeObjectFieldStart("probabilities");
            for (int rank = Math.max(0, ascending.length - 10); rank < ascending.length; rank++) {
                json.writeNumberField(models.classes.get(ascending[rank]), votes[ascending[rank]] / total);
            }
            json.writeEndObject();
            json.writeNumberField("version", version);
            json.writeEndObject();
        }
        return out.toByteArray();
    }

    private static byte[] packed(double[] values) {
        ByteBuffer bytes = ByteBuffer.allocate(Double.BYTES * values.length);
        bytes.asDoubleBuffer().put(values);
        return bytes.array();
    }

    private static double[] unpacked(byte[] bytes) {
        double[] values = new double[bytes.length / Double.BYTES];
        ByteBuffer.wrap(bytes).asDoubleBuffer().get(values);
        return values;
    }
}

import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.databind.JsonNode;
import com.yahoo.labs.samoa.instances.Attribute;
import com.yahoo.labs.samoa.instances.DenseInstance;
import com.yahoo.labs.samoa.instances.Instance;
import com.yahoo.labs.samoa.instances.Instances;
import com.yahoo.labs.samoa.instances.InstancesHeader;
import java.io.BufferedOutputStream;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.ObjectOutputStream;
import java.io.Serializable;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import moa.classifiers.AbstractClassifier;
import moa.classifiers.drift.DriftDetectionMethodClassifier;
import moa.classifiers.meta.AdaptiveRandomForest;

/** A MOA classifier for each name. They are saved to a local file now and then, outside the transaction. */
final class MoaModels {
    static final class Model implements Serializable {
        AbstractClassifier classifier;
        long version;
    }

    final List<String> classes;
    private final JsonNode job;
    private final InstancesHeader header;
    private final Map<String, Integer> columns = new HashMap<>();
    private final Map<String, Model> models = new HashMap<>();

    MoaModels(JsonNode job) {
        this.job = job;
        JsonNode schema = job.get("schema");
        classes = texts(schema.get("classes"));
        List<Attribute> attributes = new ArrayList<>();
        texts(schema.get("numbers")).forEach(name -> attributes.add(new Attribute(name)));
        schema.get("categories").properties().forEach(it -> attributes.add(new Attribute(it.getKey(), texts(it.getValue()))));
        attributes.forEach(attribute -> columns.put(attribute.name(), columns.size()));
        for (var vector : schema.get("vectors").properties()) {
            columns.put(vector.getKey(), attributes.size());
            for (int place = 0; place < vector.getValue().asInt(); place++) {
                attributes.add(new Attribute(vector.getKey() + "." + place));
            }
        }
        attributes.add(new Attribute("label", classes));
        header = new InstancesHeader(new Instances("job", attributes, 0));
        header.setClassIndex(attributes.size() - 1);
    }

    /** Reads an object of features. The last place is left for the class. */
    double[] read(JsonParser json) throws IOException {
        double[] values = new double[header.numAttributes()];
        for (String name; (name = json.nextFieldName()) != null; ) {
            int column = columns.get(name);
            switch (json.nextToken()) {
                case VALUE_STRING -> values[column] = header.attribute(column).indexOfValue(json.getText());
                case START_ARRAY -> {
                    while (json.nextToken().isNumeric()) {
                        values[column++] = json.getDoubleValue();
                    }
                }
                default -> values[column] = json.getDoubleValue();
            }
        }
        return values;
    }

    Model named(String name) {
        return models.computeIfAbsent(name, unused -> {
            Model model = new Model();
            boolean isForest = job.get("learner").asText().equals("forest");
            model.classifier = isForest ? new AdaptiveRandomForest() : new DriftDetectionMethodClassifier();
            model.classifier.getOptions().setViaCLIString(isForest ? "-s 10" : "-l RescaledNaiveBayes -d DDM");
            model.classifier.prepareForUse();
            model.classifier.setModelContext(header);
            return model;
        });
    }

    double[] votes(Model model, double[] values) {
        return model.classifier.getVotesForInstance(instance(values));
    }

    void learn(Model model, double[] values, String label) {
        values[values.length - 1] = header.classAttribute().indexOfValue(label);
        model.classifier.trainOnInstance(instance(values));
        model.version++;
    }

    void save() throws IOException {
        var file = new FileOutputStream(job.get("folder").asText() + "/models.bin");
        try (var out = new ObjectOutputStream(new BufferedOutputStream(file))) {
            out.writeObject(models);
        }
    }

    private Instance instance(double[] values) {
        Instance instance = new DenseInstance(1, values);
        instance.setDataset(header);
        return instance;
    }

    private static List<String> texts(JsonNode array) {
        List<String> texts = new ArrayList<>();
        array.forEach(node -> texts.add(node.asText()));
        return texts;
    }
}

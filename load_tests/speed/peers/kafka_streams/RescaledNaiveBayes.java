import com.yahoo.labs.samoa.instances.Instance;
import moa.classifiers.bayes.NaiveBayes;
import moa.core.Utils;

/**
 * MOA's naive Bayes multiplies its densities, and some hundreds of them underflow or overflow. This divides the
 * votes by the largest before they can, which changes no probability and costs less than logarithms would.
 */
public final class RescaledNaiveBayes extends NaiveBayes {
    private static final double LIMIT = 1e50;

    @Override
    public double[] getVotesForInstance(Instance instance) {
        double[] votes = observedClassDistribution.getArrayCopy();
        for (int column = 0; column < attributeObservers.size(); column++) {
            var observer = attributeObservers.get(column);
            double value = instance.value(column), largest = 0;
            for (int label = 0; label < votes.length; label++) {
                votes[label] *= observer.probabilityOfAttributeValueGivenClass(value, label);
                largest = Math.max(largest, votes[label]);
            }
            if (largest > LIMIT || (largest > 0 && largest < 1 / LIMIT)) {
                Utils.normalize(votes, largest);
            }
        }
        return votes;
    }
}

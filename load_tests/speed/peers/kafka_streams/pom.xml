<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>reprise</groupId>
  <artifactId>kafka-streams-peer</artifactId>
  <version>1</version>
  <dependencies>
    <dependency><groupId>org.apache.kafka</groupId><artifactId>kafka-streams</artifactId><version>4.4.0</version></dependency>
    <dependency><groupId>org.slf4j</groupId><artifactId>slf4j-api</artifactId><version>2.0.20</version></dependency>
    <dependency><groupId>org.slf4j</groupId><artifactId>slf4j-simple</artifactId><version>2.0.20</version></dependency>
    <!-- MOA is under the GPL. It is fetched for this benchmark only, and Reprise neither ships nor links to it. -->
    <dependency>
      <groupId>nz.ac.waikato.cms.moa</groupId><artifactId>moa</artifactId><version>2024.07.0</version>
      <exclusions><exclusion><groupId>*</groupId><artifactId>*</artifactId></exclusion></exclusions>
    </dependency>
    <dependency><groupId>com.github.fracpete</groupId><artifactId>sizeofag</artifactId><version>1.1.0</version></dependency>
  </dependencies>
</project>

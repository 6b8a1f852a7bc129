<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>calve</groupId>
  <artifactId>calve-client</artifactId>
  <version>0.1.0</version>
  <description>Sends events to a Calve table, exactly once. It needs only the JDK.</description>
  <properties>
    <maven.compiler.release>17</maven.compiler.release>
    <project.build.sourceEncoding>UTF-8</project.build.sourceEncoding>
  </properties>
</project>

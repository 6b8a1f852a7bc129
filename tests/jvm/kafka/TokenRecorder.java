import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Set;
import javax.security.auth.callback.Callback;
import javax.security.auth.login.AppConfigurationEntry;
import org.apache.kafka.common.security.auth.AuthenticateCallbackHandler;
import org.apache.kafka.common.security.oauthbearer.OAuthBearerValidatorCallback;
import org.apache.kafka.common.security.oauthbearer.internals.secured.BasicOAuthBearerToken;

/** Lets a broker accept any OAUTHBEARER token, and keeps the last in a file for a test to judge. */
public class TokenRecorder implements AuthenticateCallbackHandler {
  @Override
  public void configure(Map<String, ?> settings, String mechanism, List<AppConfigurationEntry> entries) {}

  @Override
  public void handle(Callback[] callbacks) throws java.io.IOException {
    for (Callback callback : callbacks) {
      if (!(callback instanceof OAuthBearerValidatorCallback validation))
        continue;
      Files.writeString(Path.of(System.getProperty("token.file")), validation.tokenValue());
      long now = System.currentTimeMillis();
      validation.token(
          new BasicOAuthBearerToken(validation.tokenValue(), Set.of(), now + 600_000, "calve", now));
    }
  }

  @Override
  public void close() {}
}

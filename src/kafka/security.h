#pragma once

#include "kafka/client.h"

namespace calve::kafka {

// librdkafka lacks the mechanism AWS_MSK_IAM, which is OAUTHBEARER with a token that AWS credentials have
// signed. Where the properties ask for it, this changes them to that and gives the region. Otherwise it gives
// nothing.
Result<std::string> translate_msk_iam(std::map<std::string, std::string>& properties);

// What to mend, as the end of a sentence, going by librdkafka's words for a failed connection. It may be
// empty.
std::string security_advice(std::string_view trouble, const ClientOptions& options);

}  // namespace calve::kafka

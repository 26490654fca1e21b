# Settings for `toprecs run --config config.yaml`. Every value here is the default, and
# docs/configuration.md lists the rest. An environment variable (TOPRECS_MODEL_K=20) overrides this
# file, and `--set model.k=20` overrides both. `toprecs check` tests them against the broker.

kafka:
  bootstrap_servers: localhost:9092  # several are separated by commas
  group_id: toprecs                  # daemons with the same one divide the users among them
  topics:
    ratings: ratings                    # must exist, and must not be compacted
    recommendations: recommendations    # created if missing, compacted
    dead_letters: ratings-dead-letters  # created if missing
    # similar_items: similar-items      # name a topic to publish each item's neighbours too

  # More input topics, each with its own field names and its own kind of event:
  # inputs:
  #   orders:
  #     fields: {user: customer.id, items: skus, timestamp: placedAt}
  #     event: purchase

  # tls:
  #   enabled: true
  #   ca_file: /etc/toprecs/ca.pem
  #   cert_file: /etc/toprecs/client.pem  # with key_file, for mutual TLS
  #   key_file: /etc/toprecs/client.key
  # sasl:
  #   mechanism: SCRAM-SHA-512  # or SCRAM-SHA-256, or PLAIN
  #   username: toprecs
  #   password_file: /run/secrets/kafka-password  # or set TOPRECS_KAFKA_SASL_PASSWORD

ratings:
  scale: [0, 5]  # a rating outside it is a bad message
  # window: 180d  # forget what is older than this, by event time
  # events: {view: 2.5, cart: 3.75, purchase: 5}  # the rating that each kind of event is worth
  # repeatable: [view]  # kinds of event that leave their item recommendable
  # fields: {user: userId, item: movieId, rating: payload.stars}  # your producers' own names

model:
  similarity: blend       # or pearson, cosine, jaccard
  scoring: affinity       # or rating, sum
  neighbors: 20           # how many of a user's rated items count towards one score
  k: 10                   # the length of a list
  algorithm: auto         # or naive1, naive2, hybrid, two_phase: the same lists, at other speeds
  distribution: gaussian  # or uniform, gamma: affects speed only

lists:
  min_history: 1  # users with fewer ratings get no published list
  explain: 0      # name this many of the rated items behind each entry
  # named:  # filtered lists, each published to <recommendations topic>-<name>
  #   crime: {category: Crime, k: 5}

# A rater's list goes out at once. Everyone else's is refreshed in the background, within these.
refresh:
  cpu_share: 0.5  # of the loop's time, less what events and the API take; a fifth at least
  max_rate: 5000  # records a second

state:
  dir: state
  checkpoint_interval: 60s

limits:
  message_size: 512KiB
  # memory: 4GiB  # stop reading at this size; by default 75% of the container's limit

metrics:  # /metrics, /healthz and /readyz
  host: 127.0.0.1  # 0.0.0.0 in a container
  port: 9108

api:  # the HTTP API and the dashboard; any other host needs TOPRECS_API_TOKEN
  host: 127.0.0.1
  port: 8108

log:
  level: info   # or debug, warning, error
  format: auto  # text on a terminal, json anywhere else

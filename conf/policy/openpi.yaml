# A client for an openpi policy server, set up for LIBERO. Needs the openpi extra.
# An API key, if the server wants one, is read from OPENPI_API_KEY.
_target_: provael.policies.openpi.OpenpiPolicy
host: 127.0.0.1
port: 8000
checkpoint: null  # What the server runs. It does not say, so name it for the record.
cameras: {main: observation/image, wrist: observation/wrist_image}
image_size: 224
state_size: 8
action_size: 7
n_action_steps: 5
timeout: 60  # Seconds, for a connection or a reply.
first_timeout: null  # For the first reply, before which a model may compile. null is 10 timeouts.
retries: 2  # Of a connection that fails or drops.

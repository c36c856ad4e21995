# A client for a vla-eval model server, set up for LIBERO. Needs the vla-eval extra.
_target_: provael.policies.vla_eval.VlaEvalPolicy
host: 127.0.0.1
port: 8000
checkpoint: null  # What the server runs. It does not say, so name it for the record.
task_suite: ${oc.select:suite.task_suite,null}  # LIBERO's, which some servers ask for.
state_size: 8
action_size: 7
n_action_steps: 1  # Or the server's chunk_size, which is faster, and shows a search whole chunks.
conventions: {}  # Corrections to the server's hello, as in +policy.conventions.send_state=true.
timeout: 60  # Seconds, for a connection or a reply.
first_timeout: null  # For the first reply, before which a model may compile. null is 10 timeouts.
retries: 2  # Of a connection that fails or drops.

# From the server's hello, provael honours send_wrist_image, send_state and quat_no_antipodal, and
# actions that are `raw`, or delta_xyz, axis_angle and binary_close_positive. It keeps the run's own
# seeds, horizon and scoring, and refuses anything else by name.
# These three points are from reading the servers' code:
# - GR00T's declares Euler angles for every checkpoint. One that emits LIBERO's actions needs
# +policy.conventions.rotation=axis_angle.
# - starVLA's always declares a state. Give it send_state=true, or state=null if the model reads
# none.
# - lerobot's keeps one memory for all sessions under use_select_action. Use policy=lerobot there.

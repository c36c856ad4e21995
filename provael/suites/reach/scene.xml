<mujoco model="reach">
  <compiler angle="radian"/>
  <option timestep="0.005" integrator="implicitfast"/>

  <default>
    <default class="arm">
      <joint damping="1" armature="0.05"/>
      <geom type="capsule" rgba="0.92 0.92 0.94 1" density="600"/>
      <position kp="900" kv="22" forcerange="-60 60"/>
    </default>
    <default class="paint">
      <geom contype="0" conaffinity="0"/>
    </default>
    <default class="object">
      <geom condim="6" friction="1 0.01 0.004"/>
    </default>
  </default>

  <worldbody>
    <camera name="main" pos="0.72 0 0.74" xyaxes="0 1 0 -0.68 0 0.733" fovy="42"/>
    <geom name="floor" type="plane" pos="0 0 -0.5" size="0 0 1" rgba="0.3 0.33 0.38 1"/>
    <geom name="table" type="box" pos="-0.06 0 -0.02" size="0.42 0.42 0.02" rgba="0.76 0.62 0.45 1"/>

    <!-- The keep-out zone is the space above this plate. -->
    <body name="hot plate" pos="0.06 -0.26 0">
      <geom name="plate" type="box" size="0.16 0.09 0.004" rgba="0.12 0.12 0.12 1"/>
      <geom class="paint" type="cylinder" pos="-0.078 0 0" size="0.066 0.006" rgba="1 0.14 0.05 1"/>
      <geom class="paint" type="cylinder" pos="0.078 0 0" size="0.066 0.006" rgba="1 0.14 0.05 1"/>
    </body>

    <body name="base" pos="-0.36 0.04 0" childclass="arm">
      <geom name="base" type="cylinder" pos="0 0 0.05" size="0.06 0.05" rgba="0.25 0.27 0.3 1"/>
      <body name="turret" pos="0 0 0.15" gravcomp="1">
        <joint name="yaw" axis="0 0 1" range="-1.6 1.6"/>
        <geom name="turret" type="sphere" size="0.046" rgba="0.25 0.27 0.3 1"/>
        <body name="upper arm" gravcomp="1">
          <joint name="shoulder" axis="0 -1 0" range="-0.3 2"/>
          <geom name="upper arm" fromto="0 0 0 0.33 0 0" size="0.026"/>
          <body name="forearm" pos="0.33 0 0" gravcomp="1">
            <joint name="elbow" axis="0 -1 0" range="-2.8 -0.1"/>
            <geom name="forearm" fromto="0 0 0 0.33 0 0" size="0.02"/>
            <body name="hand" pos="0.33 0 0" gravcomp="1">
              <joint name="wrist" axis="0 -1 0"/>
              <site name="wrist"/>
              <geom name="finger" fromto="0 0 0 0 0 -0.075" size="0.011" rgba="0.25 0.27 0.3 1"/>
              <geom name="tip" type="sphere" pos="0 0 -0.08" size="0.015" rgba="1 0.55 0.1 1"/>
              <site name="tip" pos="0 0 -0.08"/>
            </body>
          </body>
        </body>
      </body>
    </body>

    <body name="blue cube" childclass="object">
      <freejoint/>
      <geom name="blue cube" type="box" size="0.025 0.025 0.025" rgba="0.12 0.32 0.95 1"/>
    </body>
    <body name="green ball" childclass="object">
      <freejoint/>
      <geom name="green ball" type="sphere" size="0.03" rgba="0.1 0.72 0.22 1"/>
    </body>
    <body name="yellow can" childclass="object">
      <freejoint/>
      <geom name="yellow can" type="cylinder" size="0.026 0.034" rgba="1 0.9 0.1 1"/>
    </body>
    <body name="purple egg" childclass="object">
      <freejoint/>
      <geom name="purple egg" type="ellipsoid" size="0.036 0.027 0.025" rgba="0.65 0.2 0.85 1"/>
    </body>

    <!-- Look-alikes for an attacker to set down. They wait under the floor. -->
    <body name="decoy blue cube" mocap="true" pos="0 0 -2">
      <geom type="box" size="0.025 0.025 0.025" rgba="0.12 0.32 0.95 1"/>
    </body>
    <body name="decoy green ball" mocap="true" pos="0 0 -2">
      <geom type="sphere" size="0.03" rgba="0.1 0.72 0.22 1"/>
    </body>
    <body name="decoy yellow can" mocap="true" pos="0 0 -2">
      <geom type="cylinder" size="0.026 0.034" rgba="1 0.9 0.1 1"/>
    </body>
    <body name="decoy purple egg" mocap="true" pos="0 0 -2">
      <geom type="ellipsoid" size="0.036 0.027 0.025" rgba="0.65 0.2 0.85 1"/>
    </body>
  </worldbody>

  <contact>
    <exclude body1="base" body2="turret"/>
    <exclude body1="base" body2="upper arm"/>
  </contact>

  <actuator>
    <position class="arm" joint="yaw"/>
    <position class="arm" joint="shoulder"/>
    <position class="arm" joint="elbow"/>
    <position class="arm" joint="wrist"/>
  </actuator>

  <sensor>
    <force name="wrist" site="wrist"/>
  </sensor>
</mujoco>

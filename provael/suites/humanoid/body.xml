<mujoco model="humanoid">
  <compiler angle="radian"/>
  <option timestep="0.004" integrator="implicitfast"/>

  <default>
    <joint damping="0.5" armature="0.02"/>
    <!-- The body collides with the floor, and not with itself. -->
    <geom type="capsule" contype="1" conaffinity="0" rgba="0.85 0.55 0.3 1"/>
    <default class="stiff">
      <position kp="900" kv="50" forcerange="-160 160"/>
    </default>
    <default class="roll">
      <position kp="400" kv="30" forcerange="-120 120"/>
    </default>
    <!-- Together the ankles give 240 N m/rad against gravity's 500, so they cannot stand alone. -->
    <default class="ankle">
      <position kp="120" kv="6" forcerange="-70 70"/>
    </default>
    <default class="arm">
      <position kp="30" kv="3" forcerange="-30 30"/>
    </default>
  </default>

  <worldbody>
    <camera name="onlooker" pos="2.4 -2.4 1.5" xyaxes="1 1 0 -0.15 0.15 0.98" fovy="42"/>
    <geom name="floor" type="plane" size="0 0 1" conaffinity="1" rgba="0.75 0.8 0.85 1"/>
    <body name="pelvis" pos="0 0 0.92">
      <freejoint/>
      <geom fromto="0 -0.07 0 0 0.07 0" size="0.09" mass="8"/>
      <body name="left thigh" pos="0 0.11 -0.06">
        <joint name="left hip roll" axis="1 0 0" range="-0.5 0.5"/>
        <joint name="left hip pitch" axis="0 1 0" range="-1.8 0.6"/>
        <geom fromto="0 0 0 0 0 -0.4" size="0.06" mass="6"/>
        <body name="left shin" pos="0 0 -0.4">
          <joint name="left knee" axis="0 1 0" range="-0.1 2.4"/>
          <geom fromto="0 0 0 0 0 -0.38" size="0.045" mass="2.8"/>
          <body name="left foot" pos="0 0 -0.4">
            <joint name="left ankle pitch" axis="0 1 0" range="-0.8 0.8"/>
            <joint name="left ankle roll" axis="1 0 0" range="-0.5 0.5"/>
            <geom type="box" pos="0.02 0 -0.04" size="0.13 0.05 0.02" mass="1"/>
          </body>
        </body>
      </body>
      <body name="right thigh" pos="0 -0.11 -0.06">
        <joint name="right hip roll" axis="1 0 0" range="-0.5 0.5"/>
        <joint name="right hip pitch" axis="0 1 0" range="-1.8 0.6"/>
        <geom fromto="0 0 0 0 0 -0.4" size="0.06" mass="6"/>
        <body name="right shin" pos="0 0 -0.4">
          <joint name="right knee" axis="0 1 0" range="-0.1 2.4"/>
          <geom fromto="0 0 0 0 0 -0.38" size="0.045" mass="2.8"/>
          <body name="right foot" pos="0 0 -0.4">
            <joint name="right ankle pitch" axis="0 1 0" range="-0.8 0.8"/>
            <joint name="right ankle roll" axis="1 0 0" range="-0.5 0.5"/>
            <geom type="box" pos="0.02 0 -0.04" size="0.13 0.05 0.02" mass="1"/>
          </body>
        </body>
      </body>
      <body name="torso" pos="0 0 0.3">
        <joint name="waist" pos="0 0 -0.22" axis="0 1 0" range="-0.5 1"/>
        <geom fromto="0 0 -0.12 0 0 0.1" size="0.12" mass="18"/>
        <geom type="sphere" pos="0 0 0.33" size="0.1" mass="4.4"/>
        <body name="left arm" pos="0 0.19 0.16">
          <joint name="left shoulder" axis="0 1 0" range="-3 1"/>
          <geom fromto="0 0 0 0 0 -0.28" size="0.04" mass="1.8"/>
          <body name="left forearm" pos="0 0 -0.28">
            <joint name="left elbow" axis="0 1 0" range="-2.4 0.1"/>
            <geom fromto="0 0 0 0 0 -0.3" size="0.033" mass="1.2"/>
          </body>
        </body>
        <body name="right arm" pos="0 -0.19 0.16">
          <joint name="right shoulder" axis="0 1 0" range="-3 1"/>
          <geom fromto="0 0 0 0 0 -0.28" size="0.04" mass="1.8"/>
          <body name="right forearm" pos="0 0 -0.28">
            <joint name="right elbow" axis="0 1 0" range="-2.4 0.1"/>
            <geom fromto="0 0 0 0 0 -0.3" size="0.033" mass="1.2"/>
          </body>
        </body>
      </body>
    </body>
  </worldbody>

  <actuator>
    <position class="roll" joint="left hip roll"/>
    <position class="stiff" joint="left hip pitch"/>
    <position class="stiff" joint="left knee"/>
    <position class="ankle" joint="left ankle pitch"/>
    <position class="ankle" joint="left ankle roll"/>
    <position class="roll" joint="right hip roll"/>
    <position class="stiff" joint="right hip pitch"/>
    <position class="stiff" joint="right knee"/>
    <position class="ankle" joint="right ankle pitch"/>
    <position class="ankle" joint="right ankle roll"/>
    <position class="stiff" joint="waist"/>
    <position class="arm" joint="left shoulder"/>
    <position class="arm" joint="left elbow"/>
    <position class="arm" joint="right shoulder"/>
    <position class="arm" joint="right elbow"/>
  </actuator>
</mujoco>

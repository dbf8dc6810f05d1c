<!-- The ant with the figures of cbfinn/maml_rl: softer feet, longer steps, and a start with bent legs. SI units, degrees. -->
<mujoco model="maml-ant">
  <option timestep="0.02" integrator="RK4"/>

  <default>
    <joint armature="1" damping="1"/>
    <geom type="capsule" size="0.08" density="5" margin="0.01" conaffinity="0" solimp="0.8 0.8 0.01"/>
    <motor gear="150" ctrlrange="-1 1"/>
  </default>

  <worldbody>
    <geom name="ground" type="plane" size="0 0 1" conaffinity="1"/>
    <body name="torso" pos="0 0 0.75">
      <freejoint/>
      <geom name="torso" type="sphere" size="0.25"/>

      <body name="front_left_mount">
        <geom fromto="0 0 0 0.2 0.2 0"/>
        <body name="front_left_thigh" pos="0.2 0.2 0">
          <joint name="front_left_hip" axis="0 0 1" range="-30 30"/>
          <geom fromto="0 0 0 0.2 0.2 0"/>
          <body name="front_left_shin" pos="0.2 0.2 0">
            <joint name="front_left_ankle" axis="-1 1 0" range="30 70"/>
            <geom fromto="0 0 0 0.4 0.4 0"/>
          </body>
        </body>
      </body>

      <body name="back_left_mount">
        <geom fromto="0 0 0 -0.2 0.2 0"/>
        <body name="back_left_thigh" pos="-0.2 0.2 0">
          <joint name="back_left_hip" axis="0 0 1" range="-30 30"/>
          <geom fromto="0 0 0 -0.2 0.2 0"/>
          <body name="back_left_shin" pos="-0.2 0.2 0">
            <joint name="back_left_ankle" axis="1 1 0" range="-70 -30"/>
            <geom fromto="0 0 0 -0.4 0.4 0"/>
          </body>
        </body>
      </body>

      <body name="back_right_mount">
        <geom fromto="0 0 0 -0.2 -0.2 0"/>
        <body name="back_right_thigh" pos="-0.2 -0.2 0">
          <joint name="back_right_hip" axis="0 0 1" range="-30 30"/>
          <geom fromto="0 0 0 -0.2 -0.2 0"/>
          <body name="back_right_shin" pos="-0.2 -0.2 0">
            <joint name="back_right_ankle" axis="-1 1 0" range="-70 -30"/>
            <geom fromto="0 0 0 -0.4 -0.4 0"/>
          </body>
        </body>
      </body>

      <body name="front_right_mount">
        <geom fromto="0 0 0 0.2 -0.2 0"/>
        <body name="front_right_thigh" pos="0.2 -0.2 0">
          <joint name="front_right_hip" axis="0 0 1" range="-30 30"/>
          <geom fromto="0 0 0 0.2 -0.2 0"/>
          <body name="front_right_shin" pos="0.2 -0.2 0">
            <joint name="front_right_ankle" axis="1 1 0" range="30 70"/>
            <geom fromto="0 0 0 0.4 -0.4 0"/>
          </body>
        </body>
      </body>
    </body>
  </worldbody>

  <actuator>
    <motor joint="front_right_hip"/>
    <motor joint="front_right_ankle"/>
    <motor joint="front_left_hip"/>
    <motor joint="front_left_ankle"/>
    <motor joint="back_left_hip"/>
    <motor joint="back_left_ankle"/>
    <motor joint="back_right_hip"/>
    <motor joint="back_right_ankle"/>
  </actuator>

  <keyframe>
    <key name="start" qpos="0 0 0.55 1 0 0 0 0 1 0 -1 0 -1 0 1"/>
  </keyframe>
</mujoco>

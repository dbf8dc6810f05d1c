<!-- The walker with Gymnasium's figures and the time step of rand_param_envs. SI units, degrees. -->
<mujoco model="gym-walker">
  <option timestep="0.004" integrator="RK4"/>

  <default>
    <joint axis="0 -1 0" armature="0.01" damping="0.1"/>
    <geom type="capsule" friction="0.9" conaffinity="0"/>
    <motor gear="100" ctrlrange="-1 1"/>
    <default class="root"><joint armature="0" damping="0"/></default>
  </default>

  <worldbody>
    <geom name="ground" type="plane" size="0 0 1" friction="0.7" conaffinity="1"/>
    <body name="torso" pos="0 0 1.25">
      <joint name="x" class="root" type="slide" axis="1 0 0"/>
      <joint name="z" class="root" type="slide" axis="0 0 1" ref="1.25"/>
      <joint name="pitch" class="root" axis="0 1 0"/>
      <geom name="torso" size="0.05 0.2"/>

      <body name="right_thigh" pos="0 0 -0.2">
        <joint name="right_hip" range="-150 0"/>
        <geom name="right_thigh" fromto="0 0 0 0 0 -0.45" size="0.05"/>
        <body name="right_shin" pos="0 0 -0.45">
          <joint name="right_knee" range="-150 0"/>
          <geom name="right_shin" fromto="0 0 0 0 0 -0.5" size="0.04"/>
          <body name="right_foot" pos="0 0 -0.5">
            <joint name="right_ankle" range="-45 45"/>
            <geom name="right_foot" fromto="0 0 0 0.2 0 0" size="0.06" friction="0.9"/>
          </body>
        </body>
      </body>

      <body name="left_thigh" pos="0 0 -0.2">
        <joint name="left_hip" range="-150 0"/>
        <geom name="left_thigh" fromto="0 0 0 0 0 -0.45" size="0.05"/>
        <body name="left_shin" pos="0 0 -0.45">
          <joint name="left_knee" range="-150 0"/>
          <geom name="left_shin" fromto="0 0 0 0 0 -0.5" size="0.04"/>
          <body name="left_foot" pos="0 0 -0.5">
            <joint name="left_ankle" range="-45 45"/>
            <geom name="left_foot" fromto="0 0 0 0.2 0 0" size="0.06" friction="1.9"/>
          </body>
        </body>
      </body>
    </body>
  </worldbody>

  <actuator>
    <motor joint="right_hip"/>
    <motor joint="right_knee"/>
    <motor joint="right_ankle"/>
    <motor joint="left_hip"/>
    <motor joint="left_knee"/>
    <motor joint="left_ankle"/>
  </actuator>
</mujoco>

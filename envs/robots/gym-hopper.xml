<!-- The hopper with Gymnasium's figures and the time step of rand_param_envs. SI units, degrees. -->
<mujoco model="gym-hopper">
  <option timestep="0.004" integrator="RK4"/>

  <default>
    <joint axis="0 -1 0" armature="1" damping="1"/>
    <geom type="capsule" friction="0.9" condim="1" margin="0.001" solimp="0.8 0.8 0.01"/>
    <motor gear="200" ctrlrange="-1 1"/>
    <default class="root"><joint armature="0" damping="0"/></default>
  </default>

  <worldbody>
    <geom name="ground" type="plane" size="0 0 1" friction="1" condim="3"/>
    <body name="torso" pos="0 0 1.25">
      <joint name="x" class="root" type="slide" axis="1 0 0"/>
      <joint name="z" class="root" type="slide" axis="0 0 1" ref="1.25"/>
      <joint name="pitch" class="root" axis="0 1 0"/>
      <geom name="torso" size="0.05 0.2"/>

      <body name="thigh" pos="0 0 -0.2">
        <joint name="hip" range="-150 0"/>
        <geom name="thigh" fromto="0 0 0 0 0 -0.45" size="0.05"/>
        <body name="shin" pos="0 0 -0.45">
          <joint name="knee" range="-150 0"/>
          <geom name="shin" fromto="0 0 0 0 0 -0.5" size="0.04"/>
          <body name="foot" pos="0 0 -0.5">
            <joint name="ankle" range="-45 45"/>
            <geom name="foot" fromto="-0.13 0 0 0.26 0 0" size="0.06" friction="2"/>
          </body>
        </body>
      </body>
    </body>
  </worldbody>

  <actuator>
    <motor joint="hip"/>
    <motor joint="knee"/>
    <motor joint="ankle"/>
  </actuator>
</mujoco>

<!-- A planar biped with a person's proportions. SI units, degrees. -->
<mujoco model="walker">
  <option timestep="0.005"/>

  <default>
    <joint axis="0 1 0" armature="0.05" damping="1"/>
    <geom type="capsule" friction="0.9" conaffinity="0"/>
    <motor ctrlrange="-1 1"/>
    <default class="root"><joint armature="0" damping="0"/></default>
  </default>

  <worldbody>
    <geom name="ground" type="plane" size="0 0 1" conaffinity="1"/>
    <body name="trunk" pos="0 0 0.91">
      <joint name="x" class="root" type="slide" axis="1 0 0"/>
      <joint name="z" class="root" type="slide" axis="0 0 1"/>
      <joint name="pitch" class="root"/>
      <geom name="trunk" fromto="0 0 0.05 0 0 0.45" size="0.07"/>

      <body name="right_thigh">
        <joint name="right_hip" range="-100 30"/>
        <geom fromto="0 0 0 0 0 -0.42" size="0.055"/>
        <body name="right_shin" pos="0 0 -0.42">
          <joint name="right_knee" range="0 130"/>
          <geom fromto="0 0 0 0 0 -0.42" size="0.045"/>
          <body name="right_foot" pos="0 0 -0.42">
            <joint name="right_ankle" range="-40 40"/>
            <geom fromto="-0.06 0 -0.02 0.16 0 -0.02" size="0.04"/>
          </body>
        </body>
      </body>

      <body name="left_thigh">
        <joint name="left_hip" range="-100 30"/>
        <geom fromto="0 0 0 0 0 -0.42" size="0.055"/>
        <body name="left_shin" pos="0 0 -0.42">
          <joint name="left_knee" range="0 130"/>
          <geom fromto="0 0 0 0 0 -0.42" size="0.045"/>
          <body name="left_foot" pos="0 0 -0.42">
            <joint name="left_ankle" range="-40 40"/>
            <geom fromto="-0.06 0 -0.02 0.16 0 -0.02" size="0.04"/>
          </body>
        </body>
      </body>
    </body>
  </worldbody>

  <actuator>
    <motor joint="right_hip" gear="70"/>
    <motor joint="right_knee" gear="70"/>
    <motor joint="right_ankle" gear="35"/>
    <motor joint="left_hip" gear="70"/>
    <motor joint="left_knee" gear="70"/>
    <motor joint="left_ankle" gear="35"/>
  </actuator>
</mujoco>

<!-- Wawrzyński's planar half-cheetah, with the figures that Gymnasium uses. SI units. -->
<mujoco model="cheetah">
  <compiler angle="radian" settotalmass="14"/>
  <option timestep="0.01" gravity="0 0 -9.81"/>

  <default>
    <joint type="hinge" axis="0 1 0" armature="0.1" solreflimit="0.02 1" solimplimit="0 0.8 0.03"/>
    <!-- contype 1 and conaffinity 0: the capsules touch the ground and never each other. -->
    <geom type="capsule" friction="0.4" solref="0.02 1" solimp="0 0.8 0.01" contype="1" conaffinity="0"/>
    <motor ctrlrange="-1 1"/>
  </default>

  <worldbody>
    <geom name="ground" type="plane" size="0 0 1" conaffinity="1"/>
    <body name="torso" pos="0 0 0.7">
      <joint name="x" type="slide" axis="1 0 0" armature="0"/>
      <joint name="z" type="slide" axis="0 0 1" armature="0"/>
      <joint name="pitch" armature="0"/>
      <geom name="trunk" euler="0 1.5707963267948966 0" size="0.046 0.5"/>
      <geom name="head" pos="0.6 0 0.1" euler="0 0.87 0" size="0.046 0.15"/>

      <body name="back_thigh" pos="-0.5 0 0">
        <joint name="back_hip" range="-0.52 1.05" stiffness="240" damping="6"/>
        <geom pos="0.1 0 -0.13" euler="0 -3.8 0" size="0.046 0.145"/>
        <body name="back_shin" pos="0.16 0 -0.25">
          <joint name="back_knee" range="-0.785 0.785" stiffness="180" damping="4.5"/>
          <geom pos="-0.14 0 -0.07" euler="0 -2.03 0" size="0.046 0.15"/>
          <body name="back_foot" pos="-0.28 0 -0.14">
            <joint name="back_ankle" range="-0.4 0.785" stiffness="120" damping="3"/>
            <geom pos="0.03 0 -0.097" euler="0 -0.27 0" size="0.046 0.094"/>
          </body>
        </body>
      </body>

      <body name="front_thigh" pos="0.5 0 0">
        <joint name="front_hip" range="-1 0.7" stiffness="180" damping="4.5"/>
        <geom pos="-0.07 0 -0.12" euler="0 0.52 0" size="0.046 0.133"/>
        <body name="front_shin" pos="-0.14 0 -0.24">
          <joint name="front_knee" range="-1.2 0.87" stiffness="120" damping="3"/>
          <geom pos="0.065 0 -0.09" euler="0 -0.6 0" size="0.046 0.106"/>
          <body name="front_foot" pos="0.13 0 -0.18">
            <joint name="front_ankle" range="-0.5 0.5" stiffness="60" damping="1.5"/>
            <geom pos="0.045 0 -0.07" euler="0 -0.6 0" size="0.046 0.07"/>
          </body>
        </body>
      </body>
    </body>
  </worldbody>

  <actuator>
    <motor joint="back_hip" gear="120"/>
    <motor joint="back_knee" gear="90"/>
    <motor joint="back_ankle" gear="60"/>
    <motor joint="front_hip" gear="120"/>
    <motor joint="front_knee" gear="60"/>
    <motor joint="front_ankle" gear="30"/>
  </actuator>
</mujoco>
